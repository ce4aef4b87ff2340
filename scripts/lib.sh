# shellcheck shell=bash
# What the other scripts share. Each `need` installs what is missing, and says so first.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools=${NTRACE_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/ntrace}
export NTRACE_TOOLS=$tools DOTNET_NOLOGO=1 DOTNET_CLI_TELEMETRY_OPTOUT=1

say() { printf '==> %s\n' "$*" >&2; }

die() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1 </dev/null) && return
    printf '%s\n' "$output" >&2
    die "failed: $*"
}

# need_debian PACKAGE...
need_debian() {
    local package missing=()
    if ! command -v dpkg-query >/dev/null; then
        say "This is not Debian or Ubuntu; assuming that you have the equivalents of: $*"
        return
    fi
    for package; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
            missing+=("$package")
    done
    [ ${#missing[@]} = 0 ] && return
    say "Installing with apt-get: ${missing[*]}"
    # One unreachable third-party source fails the update; the install says if it mattered.
    as_root apt-get update -qq >/dev/null 2>&1 || true
    quietly as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y --no-install-recommends "${missing[@]}"
}

# need_conda FOLDER ARGUMENT...: a conda-forge environment in $tools/FOLDER.
need_conda() {
    local folder=$tools/$1
    shift
    [ -e "$folder/.complete" ] && return
    command -v micromamba >/dev/null ||
        die "micromamba is needed to install $* from conda-forge; see mamba.readthedocs.io"
    say "Installing from conda-forge into $folder: $*"
    rm -rf "$folder"
    quietly micromamba create -y -p "$folder" --override-channels -c conda-forge "$@"
    touch "$folder/.complete"
}

need_compiler() {
    need_debian gcc libc6-dev cmake ninja-build libuv1-dev libcjson-dev zlib1g-dev
}

# Leaves a .NET SDK, version 10 or later, on PATH.
need_dotnet() {
    dotnet --list-sdks 2>/dev/null | grep -q '^[1-9][0-9]\.' && return
    need_conda dotnet-sdk-10 dotnet-sdk=10.0.401
    export DOTNET_ROOT=$tools/dotnet-sdk-10/lib/dotnet
    export PATH=$DOTNET_ROOT:$PATH
}

# Microsoft's collector, which tests and benchmarks compare against.
need_dotnet_trace() {
    local version=10.0.750501
    [ -x "$tools/dotnet-trace-$version/dotnet-trace" ] && return
    say "Installing dotnet-trace $version from NuGet into $tools"
    quietly dotnet tool install dotnet-trace --version $version --tool-path "$tools/dotnet-trace-$version"
}

# tests/apps/Workloads, and the older of the two ASP.NET Core versions that it runs on.
need_workloads() {
    need_conda dotnet-aspnetcore-8.0.15 --no-deps dotnet-aspnetcore=8.0.15 dotnet-runtime=8.0.15
    build_csharp tests/apps/Workloads
}

# Node.js, and the packages of package-lock.json in node_modules.
need_npm() {
    if ! command -v npm >/dev/null || ! node --version | grep -q '^v[2-9][0-9]\.'; then
        need_conda nodejs-20 nodejs=20
        export PATH=$tools/nodejs-20/bin:$PATH
    fi
    cmp -s "$root/package-lock.json" "$root/node_modules/.installed" && return
    say "Installing with npm into $root/node_modules"
    quietly npm ci --prefix "$root" --ignore-scripts
    cp "$root/package-lock.json" "$root/node_modules/.installed"
}

# build_preset NAME: builds into out/NAME.
build_preset() {
    say "Building out/$1"
    quietly cmake -S "$root" --preset "$1"
    quietly cmake --build "$root/out/$1"
}

# build_csharp PROJECT [CONFIGURATION]: builds into out/dotnet/bin/NAME/release, or debug.
build_csharp() {
    say "Building $1"
    quietly dotnet build "$root/$1" -c "${2:-Release}" --disable-build-servers
}
