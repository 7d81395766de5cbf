#!/usr/bin/env bash
# Packs binaries that are already built, with man pages, completions and units, and prints the file's path.
set -euo pipefail
umask 022

usage() {
    echo "usage: packaging/package.sh deb|archive [BINARIES (target/release)] [OUTPUT (target/packages)]" >&2
    exit 2
}

[[ $# -ge 1 && $# -le 3 ]] || usage
source=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
binaries=${2:-$source/target/release}
output=${3:-$source/target/packages}
if [[ ! -x $binaries/phasewall ]]; then
    echo "package.sh: $binaries holds no phasewall; run: cargo build --release" >&2
    exit 2
fi
version=$("$binaries/phasewall" --version | cut -d' ' -f2)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Lays out what both kinds of package hold, below a prefix such as usr/.
stage() {
    local prefix=$1 name
    mkdir -p "$prefix"/bin "$prefix"/share/{doc/phasewall,phasewall} \
        "$prefix"/share/{bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}
    for name in phasewall phasewalld phasewall-hook phasewall-sh; do
        install -m 755 "$binaries/$name" "$prefix/bin/"
    done
    "$binaries/phasewall" man-pages "$prefix/share/man/man1"
    gzip -9n "$prefix"/share/man/man1/*.1
    "$binaries/phasewall" completions bash >"$prefix/share/bash-completion/completions/phasewall"
    "$binaries/phasewall" completions zsh >"$prefix/share/zsh/site-functions/_phasewall"
    "$binaries/phasewall" completions fish >"$prefix/share/fish/vendor_completions.d/phasewall.fish"
    cp -R "$source"/README.md "$source"/docs "$prefix/share/doc/phasewall/"
    cp "$source"/LICENSE "$prefix/share/doc/phasewall/copyright"
    cp -R "$source"/packaging/{.claude-plugin,plugin} "$prefix/share/phasewall/"
    chmod -R u=rwX,go=rX "$prefix"
}

# The libraries that the binaries link, each followed by a comma. Static binaries need none.
libraries() {
    mkdir "$work/debian"
    touch "$work/debian/control"
    (cd "$work" && dpkg-shlibdeps -O root/usr/bin/*) | sed -n 's/^shlibs:Depends=\(..*\)/\1, /p'
}

deb() {
    local root=$work/root architecture depends
    architecture=$(dpkg --print-architecture)
    package=$output/phasewall_${version}_$architecture.deb
    stage "$root/usr"
    mv "$root"/usr/share/zsh/{site-functions,vendor-completions}
    install -D -m 644 -t "$root/usr/lib/systemd/user" "$source"/packaging/systemd/*
    depends=$(libraries)
    mkdir "$root/DEBIAN"
    (cd "$root" && find usr -type f -exec md5sum {} + | sort -k 2 >DEBIAN/md5sums)
    cat >"$root/DEBIAN/control" <<CONTROL
Package: phasewall
Version: ${version/-/\~}
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-phasewall} <${DEBEMAIL:-phasewall@localhost}>
Installed-Size: $(du -sk "$root/usr" | cut -f1)
Depends: ${depends}git
Section: devel
Priority: optional
Description: command firewall for coding agents
 phasewall reads each tool call of a coding agent before it runs, and holds
 the agent to the phase of its workflow. Each user sets it up by running
 "phasewall install".
CONTROL
    dpkg-deb --root-owner-group -Zgzip --build "$root" "$package" >&2
}

archive() {
    local name
    name=phasewall-$version-$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m)
    package=$output/$name.tar.gz
    stage "$work/$name"
    tar -czf "$package" -C "$work" "$name"
}

mkdir -p "$output"
case $1 in
deb) deb ;;
archive) archive ;;
*) usage ;;
esac
echo "$package"
