# shellcheck shell=bash
# Toolchains and libraries for the targets other than this machine's own.
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# Unpacks Debian's sources of the libraries. A private list leaves the system's apt state alone.
need_library_sources() {
    local folder=$tools/sources archive release package
    [ -e "$folder/.complete" ] && [ -e "$folder/musl" ] && return
    say "Fetching the sources of libuv, cJSON, zlib, cmocka and musl with apt-get into $folder"
    need_debian dpkg-dev
    # shellcheck disable=SC2016 # apt expands these
    read -r archive release < <(apt-get indextargets --no-release-info \
        --format '$(REPO_URI) $(RELEASE)' "Release: $(codename)") ||
        die "apt has no source for the release $(codename)"
    rm -rf "$folder"
    mkdir -p "$folder/apt/lists/partial"
    echo "deb-src $archive $release main universe" >"$folder/apt/sources.list"
    local apt=(apt-get -o "Dir::Etc::SourceList=$folder/apt/sources.list"
        -o Dir::Etc::SourceParts=/dev/null -o "Dir::State::Lists=$folder/apt/lists"
        -o "Dir::Cache=$folder/apt")
    quietly "${apt[@]}" update
    for package in libuv1 cjson zlib cmocka musl; do
        (cd "$folder/apt" && quietly "${apt[@]}" source --download-only $package)
        quietly dpkg-source -x "$folder/apt/$package"_*.dsc "$folder/$package"
    done
    rm -rf "$folder/apt"
    touch "$folder/.complete"
}

codename() { sed -n 's/^VERSION_CODENAME=//p' /etc/os-release; }

# A musl-gcc for arm64. Debian has one only to run on arm64.
need_musl_arm64() {
    local folder=$tools/musl-arm64
    need_debian gcc-aarch64-linux-gnu make
    [ -e "$folder/.complete" ] && return
    need_library_sources
    say "Building musl for arm64 into $folder"
    rm -rf "$folder"
    mkdir -p "$folder/build"
    (cd "$folder/build" && quietly "$tools/sources/musl/configure" --target=aarch64-linux-gnu \
        --prefix="$folder" --disable-shared --enable-wrapper=gcc)
    quietly make -C "$folder/build" -j "$(nproc)" install
    rm -rf "$folder/build"
    touch "$folder/.complete"
}

# need_libraries TARGET: builds them again only when their recipe has changed.
need_libraries() {
    local folder=$tools/libraries/$1 toolchain=$root/cmake/toolchains/$1.cmake recipe
    recipe=$(cat "$toolchain" "$root/cmake/libraries/CMakeLists.txt" | cksum)
    [ "$(cat "$folder/.complete" 2>/dev/null)" = "$recipe" ] && return
    say "Building the libraries for $1 into $folder"
    rm -rf "$folder"
    quietly cmake -G Ninja -S "$root/cmake/libraries" -B "$folder/build" --toolchain "$toolchain" \
        -DCMAKE_C_FLAGS_RELEASE="-O2 -DNDEBUG" -DCMAKE_BUILD_TYPE=Release \
        -DSOURCES="$tools/sources" -DCMAKE_INSTALL_PREFIX="$folder" -DCMAKE_INSTALL_LIBDIR=lib
    quietly cmake --build "$folder/build" --target install
    rm -rf "$folder/build"
    echo "$recipe" >"$folder/.complete"
}

# need_windows_runtime VERSION: $tools/dotnet-windows-VERSION/dotnet.exe, for Wine.
need_windows_runtime() {
    local version=$1 folder=$tools/dotnet-windows-$1
    [ -e "$folder/dotnet.exe" ] && [ -e "$folder/shared/Microsoft.AspNetCore.App" ] && return
    need_debian gcc-mingw-w64-x86-64-win32
    say "Installing .NET $version for Windows from NuGet into $folder"
    rm -rf "$folder"
    add_framework "$folder" Microsoft.NETCore.App "$version" win-x64
    add_framework "$folder" Microsoft.AspNetCore.App "$version" win-x64
    mv "$folder"/shared/*/*/hostfxr.dll "$folder"
    quietly x86_64-w64-mingw32-gcc -municode -O2 -s -o "$folder/dotnet.exe" \
        "$root/tests/platforms/windows_dotnet.c"
}

# try_zig CHECK: the compiler for macOS.
try_zig() { try_conda "$1" zig-0.14.1 zig=0.14.1; }

# need_target TARGET: all that `cmake --preset TARGET` needs.
need_target() { locked "$tools/targets.lock" install_target "$1"; }

install_target() {
    case $1 in
    linux-x64)
        need_compiler
        return
        ;;
    linux-x64-static) need_debian musl-tools ;;
    linux-arm64) need_musl_arm64 ;;
    linux-armhf) need_debian gcc-arm-linux-gnueabihf libc6-dev-armhf-cross ;;
    windows-x64) need_debian gcc-mingw-w64-x86-64-win32 ;;
    macos-arm64) try_zig "the build for macOS" || exit ;;
    *) die "there is no target '$1'; scripts/build --help lists them" ;;
    esac
    need_debian cmake ninja-build
    need_library_sources
    need_libraries "$1"
}
