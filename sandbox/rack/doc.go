// Package rack runs real hosts, with sshd, containerd, kubeadm, a kubelet and package managers, in namespaces. It needs
// root on Linux.
//
// Nothing that a host runs reaches the machine. Each has its own network, mount, UTS, IPC, PID and
// cgroup namespace and an overlay root, and the bridge between them is in a namespace too.
package rack
