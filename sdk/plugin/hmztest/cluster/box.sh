# Holds a server's namespaces until stdin closes, then removes what it left.
# The test holds the other end, so this happens however the test ends.
#
# usage: box.sh DIR [UNSHARE-FLAG...]    (a line on stdin runs DIR/start.sh)
dir=$1
shift
cd "$dir" || exit

inside() {
	set -e
	hostname localhost
	mount -t tmpfs -o mode=755 tmpfs /run
	# Logins take the home from passwd, and are refused if shadow locks root.
	{
		echo "root:*:0:0:root:$PWD/home:/bin/bash"
		grep -v '^root:' /etc/passwd
	} >/run/passwd
	mount --bind /run/passwd /etc/passwd
	if [[ -e /etc/shadow ]]; then
		echo 'root:*:::::::' >/run/shadow
		mount --bind /run/shadow /etc/shadow
	fi
	read -r _
	source ./start.sh </dev/null
	touch started
	# As process 1, bash reaps orphans while it waits. Its exit kills them all.
	cat >/dev/null
	exit
}

(
	echo $BASHPID >pid
	exec unshare --mount --uts --ipc --pid --fork --kill-child --mount-proc "$@" \
		bash -c "$(declare -f inside); inside"
)
touch ended
cat >/dev/null # the test may still want the log

# The kernel can take a moment to release a cgroup whose processes have gone.
for _ in {1..50}; do
	[[ -e cgroups ]] || break
	find /sys/fs/cgroup -depth -type d -path "*/${dir##*/}*" -delete && break
	sleep .1
done
cd /
for _ in {1..50}; do
	rm -rf --one-file-system "$dir" && exit
	sleep .1
done
exit 1
