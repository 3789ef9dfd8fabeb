# Read after CmdStan's makefile, for its flags. These rules write only to OUTPUT, so CmdStan may be
# read-only, and take paths from the environment, so they may hold spaces.
export SOURCE MAIN OUTPUT

.PHONY: hsdt-flags hsdt-compile hsdt-link

hsdt-flags:
	@echo '$(CXX_VERSION)' $(COMPILE.cpp) $(LDFLAGS) $(LDLIBS)

hsdt-compile:
	$(COMPILE.cpp) -x c++ -o "$$OUTPUT" "$$SOURCE"

hsdt-link:
	$(LINK.cpp) "$$SOURCE" "$$MAIN" $(LDLIBS) $(SUNDIALS_TARGETS) $(TBB_TARGETS) -o "$$OUTPUT"
