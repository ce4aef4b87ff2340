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

# attempt COMMAND...: goes on after a failure, so that one run shows them all. `conclude` then fails.
attempt() {
    local status
    trap 'exit 130' INT
    set +e # and no `||`, which would turn -e off within the command too
    (
        set -e
        concluding "$@"
    )
    status=$?
    set -e
    [ $status = 0 ] || failed+="${failed:+, }$*"
}

conclude() { [ -z "$failed" ] || die "failed: $failed"; }

# concluding COMMAND...: in a subshell, answers for the command's own attempts only.
concluding() {
    failed=
    "$@"
    conclude
}

failed=

# locked FILE COMMAND...: for what two stages of scripts/test may both do, but not at once.
locked() {
    mkdir -p "${1%/*}"
    (
        if command -v flock >/dev/null; then flock 9; fi
        "${@:2}"
    ) 9>"$1"
}

apt_install() {
    # One unreachable third-party source fails the update; the install says if it mattered.
    as_root apt-get update -qq >/dev/null 2>&1 || true
    quietly as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y --no-install-recommends "$@"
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
    locked "$tools/apt.lock" apt_install "${missing[@]}"
}

# The version that apt would install; nothing if it has none.
candidate_of() { LC_ALL=C apt-cache policy "$1" 2>/dev/null | sed -n 's/^ *Candidate: \([0-9].*\)/\1/p'; }

# try_debian CHECK PACKAGE: need_debian for a package that only CHECK needs, and that Ubuntu lacks.
# Without it, it says that CHECK is skipped, and returns false. CI may skip nothing.
try_debian() {
    if [ -z "${CI:-}" ] && [ -z "$(candidate_of "$2")" ]; then
        say "Skipping $1: apt has no package $2"
        return 1
    fi
    need_debian "$2"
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

# try_conda CHECK FOLDER ARGUMENT...: need_conda for a tool that only CHECK needs. Without
# micromamba it says that CHECK is skipped, and returns false. CI may skip nothing.
try_conda() {
    local check=$1
    shift
    if [ ! -e "$tools/$1/.complete" ] && [ -z "${CI:-}" ] && ! command -v micromamba >/dev/null; then
        say "Skipping $check: $2 comes from conda-forge, and micromamba is not installed"
        return 1
    fi
    need_conda "$@"
}

need_compiler() {
    need_debian gcc libc6-dev cmake ninja-build libuv1-dev libcjson-dev zlib1g-dev
}

need_sanitizers() { need_debian clang libclang-rt-dev libcmocka-dev; }

# Leaves a .NET SDK, version 10 or later, on PATH.
need_dotnet() {
    dotnet --list-sdks 2>/dev/null | grep -q '^[1-9][0-9]\.' && return
    need_conda dotnet-sdk-10 dotnet-sdk=10.0.401
    export DOTNET_ROOT=$tools/dotnet-sdk-10/lib/dotnet
    export PATH=$DOTNET_ROOT:$PATH
}

# The folder that holds the SDK's own `dotnet`.
dotnet_root() { dotnet --list-sdks | sed -n '$s|.*\[\(.*\)/sdk\]$|\1|p'; }

# fetch_nuget FOLDER ID VERSION: unpacks a package into FOLDER/ID/VERSION. ID is in lower case.
fetch_nuget() {
    local project
    project=$(mktemp -d)
    cat >"$project/fetch.csproj" <<END
<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup>
    <TargetFramework>net10.0</TargetFramework>
    <DisableImplicitFrameworkReferences>true</DisableImplicitFrameworkReferences>
    <NuGetAudit>false</NuGetAudit>
  </PropertyGroup>
  <ItemGroup><PackageDownload Include="$2" Version="[$3]" /></ItemGroup>
</Project>
END
    quietly dotnet restore "$project" --packages "$1" --disable-build-servers
    rm -rf "$project"
}

# list_framework FOLDER LIBRARY: the manifest that the host needs, and the pack of 3.1 lacks.
list_framework() {
    local managed native
    managed=$(cd "$1" && printf '"%s": {},' *.dll)
    native=$(cd "$1" && printf '"%s": {},\n' *.so | grep -v hostfxr)
    cat <<END
{"runtimeTarget": {"name": "all"},
 "targets": {"all": {"$2": {"runtime": {${managed%,}}, "native": {${native%,}}}}},
 "libraries": {"$2": {"type": "package", "serviceable": true, "sha512": ""}}}
END
}

# add_framework FOLDER NAME VERSION RID: lays NuGet's runtime pack out as an installer would.
add_framework() {
    local folder=$1 name=$2 version=$3 rid=$4
    local id=${name,,}.runtime.$rid into=$folder/shared/$name/$version
    fetch_nuget "$folder/packs" "$id" "$version"
    mkdir -p "$into"
    find "$folder/packs/$id/$version/runtimes/$rid"/{lib,.} -mindepth 2 -maxdepth 2 -type f \
        -exec mv -t "$into" {} +
    rm -rf "$folder/packs"
    [ -e "$into/$name.deps.json" ] || list_framework "$into" "$name/$version" >"$into/$name.deps.json"
    chmod -R a+rX "$folder"
}

# need_runtime VERSION [FRAMEWORK...]: $tools/dotnet-VERSION/dotnet, which has only that runtime.
need_runtime() {
    local version=$1 folder=$tools/dotnet-$1 name
    [ -e "$folder/.complete" ] && return
    say "Installing .NET $version from NuGet into $folder"
    rm -rf "$folder"
    for name in Microsoft.NETCore.App "${@:2}"; do
        add_framework "$folder" "$name" "$version" "linux-$(uname -m | sed 's/x86_64/x64/; s/aarch64/arm64/')"
    done
    mkdir -p "$folder/host/fxr/$version"
    mv "$folder"/shared/*/*/libhostfxr.so "$folder/host/fxr/$version"
    # NuGet lacks the launcher, but the SDK's serves: it runs whatever host lies beside it.
    cp "$(dotnet_root)/dotnet" "$folder"
    touch "$folder/.complete"
}

# need_peer NAME: one of Microsoft's tools, which tests and benchmarks compare against.
need_peer() {
    local version=10.0.750501
    [ -x "$tools/$1-$version/$1" ] && return
    say "Installing $1 $version from NuGet into $tools"
    quietly dotnet tool install "$1" --version $version --tool-path "$tools/$1-$version"
}

need_dotnet_trace() { need_peer dotnet-trace; }
need_dotnet_dump() { need_peer dotnet-dump; }
need_dotnet_gcdump() { need_peer dotnet-gcdump; }
need_dotnet_stack() { need_peer dotnet-stack; }

# The package is a .NET tool, whose command would start the real pwsh as a second process.
need_powershell() {
    local version=7.6.10
    local folder=$tools/powershell-$version
    [ -e "$folder/.complete" ] && return
    say "Installing PowerShell $version from NuGet into $folder"
    rm -rf "$folder" "$folder.package"
    fetch_nuget "$folder.package" powershell $version
    mv "$folder.package/powershell/$version/tools/net10.0/any/unix" "$folder"
    rm -rf "$folder.package"
    chmod -R a+rX "$folder"
    touch "$folder/.complete"
}

try_actionlint() { try_conda "$1" actionlint-1.7.12 actionlint=1.7.12; }

# tests/apps/Workloads, and the older of the two ASP.NET Core versions that it runs on.
need_workloads() {
    need_runtime 8.0.31 Microsoft.AspNetCore.App
    build_csharp tests/apps/Workloads
}

# try_npm CHECK: Node.js 20 or later, and the packages of package-lock.json in node_modules.
try_npm() {
    if ! command -v npm >/dev/null || ! node --version | grep -q '^v[2-9][0-9]\.'; then
        if [[ $(candidate_of nodejs) = [2-9][0-9].* ]]; then
            need_debian nodejs npm
        else
            try_conda "$1" nodejs-20 nodejs=20 || return
            export PATH=$tools/nodejs-20/bin:$PATH
        fi
    fi
    cmp -s "$root/package-lock.json" "$root/node_modules/.installed" && return
    say "Installing with npm into $root/node_modules"
    quietly npm ci --prefix "$root" --ignore-scripts
    cp "$root/package-lock.json" "$root/node_modules/.installed"
}

configure_preset() { locked "$root/out/$1.lock" quietly cmake -S "$root" --preset "$1"; }

# build_preset NAME [OPTION...]: builds into out/NAME, and lets any running test go first.
build_preset() {
    say "Building out/$1"
    configure_preset "$1"
    locked "$root/out/$1.lock" quietly nice cmake --build "$root/out/$1" "${@:2}"
}

# quick_dotnet ARGUMENT...: the SDK, in a third less CPU time, since it compiles its code only once.
quick_dotnet() {
    DOTNET_TC_CallCountingDelayMs=ea60 DOTNET_EnableWriteXorExecute=0 quietly dotnet "$@"
}

# build_csharp PROJECT [CONFIGURATION]: builds into out/dotnet/bin/NAME/release, or debug.
build_csharp() {
    say "Building $1"
    quick_dotnet build "$root/$1" -c "${2:-Release}" --disable-build-servers
}
