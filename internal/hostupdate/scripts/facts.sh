# Only reads.
fact name uname -n
fact addresses hostname -I
fact system cat /etc/os-release
fact files ls -d /run/ostree-booted /etc/kubernetes/manifests/kube-apiserver.yaml /etc/kubernetes/patches
fact etcd pgrep -x etcd
fact etcdctl grep -i etcdctl_ /etc/etcd.env
fact flock flock --version
true
