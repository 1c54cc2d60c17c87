#!/bin/sh
# Before each `docker compose up`: new keys, and a new folder for the records.
set -eu

rm -rf /state/channel /state/peer /state/run
python -m scenarios.keys /state >/dev/null
chown -R ssac /state

# Docker makes a missing ./runs as root, so then the host's user needs leave to write in it.
[ "$(stat -c %u /runs)" != 0 ] || chmod 777 /runs

# The folder belongs to whoever owns ./runs, and the services' user may write in it.
run=$(mktemp -d "/runs/docker-$(date -u +%Y%m%d-%H%M%S)-XXX")
chown --reference=/runs "$run"
chmod 777 "$run"
ln -s "$run" /state/run
echo "Records go to .$run"
