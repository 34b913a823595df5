# Starts dockerd in a box, and packs the files of the image meanwhile.
ip link set lo up
[[ ! -d /etc/docker ]] || mount -t tmpfs tmpfs /etc/docker # it writes a key there
touch cgroups

# The containerd that dockerd would start makes a folder in /opt.
cat >containerd.toml <<X
version = 2
root = "$PWD/containerd"
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
X
containerd --config containerd.toml &

mkdir -p fs/{bin,etc,root,tmp,usr/bin}
chmod 1777 fs/tmp
printf '%s\n' root:x:0:0:root:/root:/bin/sh nobody:x:65534:65534::/tmp:/bin/sh >fs/etc/passwd
printf '%s\n' root:x:0: nogroup:x:65534: >fs/etc/group
git=$(command -v git) core=$(git --exec-path)
cp "$(command -v busybox)" fs/bin/busybox
chroot fs /bin/busybox --install -s /bin
cp "$git" fs/usr/bin/git
mkdir -p "fs$core"
for name in git git-{upload-pack,receive-pack,upload-archive}; do
	ln -s /usr/bin/git "fs$core/$name"
	[[ $name == git ]] || ln -s git "fs/usr/bin/$name"
done
for file in $(ldd "$git" | grep -o '/[^ ]* (' | tr -d '(') \
	"$core"/git-{sh-setup,sh-i18n,sh-i18n--envsubst,submodule,merge-octopus,merge-one-file,merge-resolve} \
	"${git%/bin/git}/share/git-core/templates"; do
	[[ ! -e $file ]] || cp -RL --parents "$file" fs
done
tar -C fs -cf image.tar .
rm -r fs

# dockerd waits a second before it tries a missing socket again.
until [[ -S /run/containerd/containerd.sock ]]; do
	kill -0 $!
	sleep .02
done
# A relative cgroup parent keeps containers within the limits of the test.
echo '{}' >daemon.json
DOCKER_SERVICE_PREFER_OFFLINE_IMAGE=1 dockerd --config-file daemon.json \
	--host "unix://$PWD/docker.sock" --data-root "$PWD/data" --containerd /run/containerd/containerd.sock \
	--bridge none --iptables=false --ip-forward=false --ip-masq=false \
	--exec-opt native.cgroupdriver=cgroupfs --cgroup-parent "${PWD##*/}" &
until [[ -S docker.sock ]]; do
	kill -0 $!
	sleep .02
done
