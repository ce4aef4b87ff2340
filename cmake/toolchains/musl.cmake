set(NTRACE_MUSL ON)
set(CMAKE_C_FLAGS_INIT "-ffunction-sections -fdata-sections")
# musl gives a thread 128 kB of stack unless the program asks for more.
set(CMAKE_EXE_LINKER_FLAGS_INIT "-static -s -Wl,--gc-sections -Wl,-z,stack-size=2097152")
