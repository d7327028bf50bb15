#!/bin/sh
# stand-in-base.sh NAME: makes an image of that name, such as node:26.15.1-trixie-slim, with no registry. It has this
# machine's Debian release and certificate authorities, conda-forge's newest Node of that major version, and the user node.
set -eu
version=${1#node:}
container=$(buildah from scratch)
root=$(buildah mount "$container")

# shellcheck source=/dev/null
mmdebstrap --quiet --variant=minbase --skip=check/empty "$(. /etc/os-release && echo "$VERSION_CODENAME")" "$root"
micromamba create --quiet --yes --always-copy --prefix "$root/opt/node" --relocate-prefix /opt/node \
  --channel conda-forge "nodejs=${version%%.*}"
cp /etc/ssl/certs/ca-certificates.crt "$root/opt/authorities.pem"
chroot "$root" useradd --uid 1000 --create-home node

buildah config --env PATH=/opt/node/bin:/usr/sbin:/usr/bin:/sbin:/bin --env npm_config_cafile=/opt/authorities.pem "$container"
buildah commit --quiet --rm "$container" "docker.io/library/$1"
