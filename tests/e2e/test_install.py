"""The commands of docs/install.md, run outside the checkout, and then an app traced."""

import os

import pytest
from harness import PWSH, ROOT, target
from oracle import assert_complete

from docs import blocks

pytestmark = pytest.mark.heavy

NOTICES = {
    "libuv": "Joyent",
    "libuv-parts": "Niels Provos",
    "cjson": "Dave Gamble",
    "zlib": "Mark Adler",
}


def download(box, packages):
    for package in packages.iterdir():
        (box / package.name).symlink_to(package)
    box.run("sha256sum", "--check", "SHA256SUMS")


def assert_works(box, prefix, zsh="site-functions"):
    env = {"PATH": f"{prefix}/bin:{os.environ['PATH']}"}
    box.run("ntrace", "collect", "-o", "t.nettrace", "--", *target("spin", "500"), env=env)
    assert any("Program.Burn" in name for name in assert_complete(box / "t.nettrace")["methods"])
    for installed, source in {
        "man/man1/ntrace.1": "ntrace.1",
        "bash-completion/completions/ntrace": "completions/ntrace.bash",
        f"zsh/{zsh}/_ntrace": "completions/_ntrace",
        "fish/vendor_completions.d/ntrace.fish": "completions/ntrace.fish",
        "ntrace/ntrace.ps1": "completions/ntrace.ps1",
        "ntrace/ntrace.targets": "ntrace.targets",
    }.items():
        first_lines = (ROOT / "share" / source).read_text().splitlines()[:1]
        assert (prefix / "share" / installed).read_text().splitlines()[:1] == first_lines


def assert_has_notices(prefix, **more):
    assert "MIT License" in (prefix / "share/doc/ntrace/copyright").read_text()
    for name, holder in (NOTICES | more).items():
        assert holder in (prefix / f"share/doc/ntrace/licenses/{name}.txt").read_text()


def test_the_tarball(box, home, packages):
    download(box, packages)
    box.run("sh", "-ec", *blocks("install.md", "Any Linux for x64"))
    assert_works(box, home / ".local")
    assert_has_notices(home / ".local", musl="Rich Felker")
    assert (home / ".local/bin/ntrace").stat().st_size < 1_500_000
    assert "statically linked" in box.run("file", home / ".local/bin/ntrace").out


def test_the_deb_installs_into_an_empty_system_and_leaves_it_so(box, packages):
    download(box, packages)
    (box / "root/var/lib/dpkg").mkdir(parents=True)
    scratch = "--root=root --log=dpkg.log --force-not-root --force-bad-path"
    sudo = f'sudo() {{ shift; dpkg {scratch} "$@"; }}\n'
    box.run("sh", "-ec", sudo + blocks("install.md", "Debian and Ubuntu")[0])
    assert_works(box, box / "root/usr", zsh="vendor-completions")
    assert_has_notices(box / "root/usr", musl="Rich Felker")
    box.run("sh", "-ec", sudo + "sudo dpkg --purge ntrace")
    assert not (box / "root/usr").exists()


def test_the_zip(box, home, packages):
    download(box, packages)
    script = blocks("install.md", "Windows")[0] + "(Get-Command ntrace.exe).Source"
    found = box.run(PWSH, "-NoProfile", "-Command", script).out
    [prefix] = home.glob("ntrace-*")
    assert found.strip() == str(prefix / "bin/ntrace.exe")
    imports = box.run("x86_64-w64-mingw32-objdump", "-p", prefix / "bin/ntrace.exe").out
    assert "DLL Name: KERNEL32" in imports and "DLL Name: lib" not in imports
    assert (prefix / "share/ntrace/ntrace.targets").exists()
    assert_has_notices(prefix, **{"mingw-w64": "mingw-w64"})


def test_a_deb_of_an_ordinary_build_depends_on_the_systems_libraries(box):
    box.run("cpack", "-G", "DEB", "--config", ROOT / "out/release/CPackConfig.cmake", "-B", box.dir)
    [deb] = box.dir.glob("*.deb")
    assert "libuv1" in box.run("dpkg-deb", "--field", deb, "Depends").out


# Make runs this in place of `cc ... -o OBJECT -c SOURCE`. The release build has made objects of the
# same sources already, so only main.c, the page and src/base are compiled.
BORROW = """
object=${*: -3:1}
[[ $object = */src/*/* && $object != */src/base/* && -e $BUILT/$object ]] || exec "$@"
: >"$object.d"
exec cp "$BUILT/$object" "$object"
"""


def test_from_a_git_url(box, home):
    """This builds the last commit, not the working tree; and unoptimised, in half the time."""
    [script] = blocks("install.md", "From source")
    env = {"URL": ROOT.as_uri(), "CMAKE_BUILD_TYPE": "None", "BUILT": str(ROOT / "out/release")}
    if not box.run("git", "-C", ROOT, "status", "--porcelain", "src", "include").out:
        (box / "borrow").write_text(BORROW)
        env["CMAKE_C_COMPILER_LAUNCHER"] = f"bash;{box / 'borrow'}"
    box.start("sh", "-ec", script, env=env).wait(600)
    box.started[-1].finish()
    box.run("rm", "-rf", "ntrace")
    assert_works(box, home / ".local")
