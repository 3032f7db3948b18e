#!/bin/sh
# Builds the image and a bootable Debian, and runs both against the sandbox: `make check-shipping`.
# Needs root, debootstrap, buildah and systemd-nspawn, and downloads packages.
# With SHIPPING_DIR set, that folder is kept, and a later run reuses its Debian base.
set -eu
cd "$(dirname "$0")/../.."

[ "$(id -u)" = 0 ] || { echo "This check needs root." >&2; exit 2; }
for program in debootstrap buildah systemd-nspawn; do
    command -v $program >/dev/null ||
        { echo "Needs $program: apt install debootstrap buildah systemd-container" >&2; exit 2; }
done

if [ -z "${SHIPPING_DIR:-}" ]; then
    SHIPPING_DIR=$(mktemp -d /var/tmp/reconciler-shipping.XXXXXX)
    trap 'rm -rf --one-file-system "$SHIPPING_DIR"' EXIT
    trap 'exit 130' INT TERM
fi
export SHIPPING_DIR

base=$SHIPPING_DIR/base
if [ ! -d "$base" ]; then
    debootstrap --variant=minbase --include=ca-certificates bookworm "$base.new" >/dev/null
    mv "$base.new" "$base"
fi
# Downloads inside must trust what this machine trusts.
cp -RL /usr/local/share/ca-certificates/. "$base/usr/local/share/ca-certificates/"
chroot "$base" sh -c 'update-ca-certificates >/dev/null && apt-get clean'

.venv/bin/pytest -v --timeout 1800 --basetemp "$SHIPPING_DIR/tests" tests/shipping/check_*.py "$@"
