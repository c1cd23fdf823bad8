# Only reads. The argument is the version of this node's API server, if that is to be upgraded.
packaged() { installed kubeadm && installed kubelet && command -v kubeadm; }
configured() { grep -hv '^ *#' /etc/default/kubelet /etc/sysconfig/kubelet; systemctl cat kubelet | grep -v '^ *#'; }
difference() { kubeadm upgrade diff "$1" --context-lines 0 2>&1 && echo compared; }

fact packaged packaged
fact cgroups stat -f -c %T /sys/fs/cgroup
fact running pgrep -a -x kubelet
fact configured configured
fact patches grep -rh '' /etc/kubernetes/patches
if [ -n "$1" ]; then
	fact difference difference "$1"
	fact etcd cat /etc/kubernetes/manifests/etcd.yaml
fi
true
