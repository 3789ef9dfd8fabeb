"""The compiled back end: CmdStan, its toolchain and its files."""
