# Prints yes, no, or why it cannot tell whether a reboot is required. The argument is the package manager.
# After a new kernel's boot, SUSE's purge of the old ones holds zypper's lock.
export LC_ALL=C ZYPP_LOCK_TIMEOUT=600

# Without unattended-upgrades, Debian writes no file for a new kernel.
kernel_is_new() {
	booted=$(awk '$1 == "btime" { boot = $2 } FILENAME == "/proc/1/stat" { print boot + int($22 / 100) + 1 }' /proc/stat /proc/1/stat)
	[ -n "$(find /boot/ -maxdepth 1 -name 'vmlinu[xz]-*' -newerct "@$booted" 2>/dev/null)" ]
}

ask_dnf() {
	if command -v needs-restarting >/dev/null; then
		said=$(needs-restarting -r 2>&1)
	else
		said=$(dnf needs-restarting -r 2>&1)
	fi
	# dnf's own errors have status 1 too.
	case $?:$said in
	0:*) echo no ;;
	1:*'No such command'* | 1:*Error* | 1:*Traceback*) printf 'Error: needs-restarting -r, of dnf-plugins-core, failed: %s\n' "$said" ;;
	1:*) echo yes ;;
	*) printf 'Error: needs-restarting -r, of dnf-plugins-core, failed: %s\n' "$said" ;;
	esac
}

ask_zypper() {
	said=$(zypper needs-rebooting 2>&1)
	case $? in
	0) echo no ;;
	102) echo yes ;;
	*) printf 'zypper needs-rebooting failed: %s\n' "$said" ;;
	esac
}

if [ -e /run/reboot-required ] || [ -e /run/reboot-needed ] || [ -e /run/ostree/staged-deployment ]; then
	echo yes
	exit
fi
case $1 in
apt) if kernel_is_new; then echo yes; else echo no; fi ;;
dnf) ask_dnf ;;
zypper) ask_zypper ;;
*) if [ -e /run/ostree-booted ]; then echo no; else echo 'its system has no known way to say'; fi ;;
esac
