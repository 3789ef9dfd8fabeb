from hsdt.cli.main import main

main()
