# shellcheck shell=bash
# Toolchains and libraries for the targets other than this machine's own.
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# Unpacks Debian's sources of the libraries. A private list leaves the system's apt state alone.
need_library_sources() {
    local folder=$tools/sources archive release package
    [ -e "$folder/.complete" ] && return
    say "Fetching the sources of libuv, cJSON, zlib and cmocka with apt-get into $folder"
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
    for package in libuv1 cjson zlib cmocka; do
        (cd "$folder/apt" && quietly "${apt[@]}" source --download-only $package)
        quietly dpkg-source -x "$folder/apt/$package"_*.dsc "$folder/$package"
    done
    rm -rf "$folder/apt"
    touch "$folder/.complete"
}

codename() { sed -n 's/^VERSION_CODENAME=//p' /etc/os-release; }

# need_libraries TARGET: builds them again only when their recipe has changed.
need_libraries() {
    local folder=$tools/libraries/$1 toolchain=$root/cmake/toolchains/$1.cmake recipe
    recipe=$(cat "$toolchain" "$root/cmake/libraries/CMakeLists.txt" | cksum)
    [ "$(cat "$folder/.complete" 2>/dev/null)" = "$recipe" ] && return
    need_library_sources
    say "Building the libraries for $1 into $folder"
    rm -rf "$folder"
    quietly cmake -G Ninja -S "$root/cmake/libraries" -B "$folder/build" --toolchain "$toolchain" \
        -DCMAKE_C_FLAGS_RELEASE="-O2 -DNDEBUG" -DCMAKE_BUILD_TYPE=Release \
        -DSOURCES="$tools/sources" -DCMAKE_INSTALL_PREFIX="$folder" -DCMAKE_INSTALL_LIBDIR=lib
    quietly cmake --build "$folder/build" --target install
    rm -rf "$folder/build"
    echo "$recipe" >"$folder/.complete"
}

# need_target TARGET: all that `cmake --preset TARGET` needs.
need_target() {
    case $1 in
    linux-x64)
        need_compiler
        return
        ;;
    linux-x64-static) need_debian musl-tools ;;
    linux-arm64) need_debian gcc-aarch64-linux-gnu libc6-dev-arm64-cross ;;
    linux-armhf) need_debian gcc-arm-linux-gnueabihf libc6-dev-armhf-cross ;;
    windows-x64) need_debian gcc-mingw-w64-x86-64-win32 ;;
    macos-arm64) need_conda zig-0.14.1 zig=0.14.1 ;;
    *) die "there is no target '$1'; scripts/build --help lists them" ;;
    esac
    need_debian cmake ninja-build
    need_libraries "$1"
}
