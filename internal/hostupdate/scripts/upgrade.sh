# The steps of a Kubernetes upgrade to $version, after those of a package manager.
minor=${version%.*}

packages() {
	echo kubelet
	if installed kubectl; then echo kubectl; fi
}

# Each minor version has a repository of its own. Mirrors leave out the colons.
switch_repository() {
	for file in $(grep -rlE 'core:?/stable:?/v1\.[0-9]+/' $repositories 2>/dev/null); do
		sed -i -E "s#(core:?/stable:?/v)1\.[0-9]+/#\1$minor/#g" "$file" || return
	done
}

fetch() { hold kubeadm $(packages) && switch_repository && refresh && download_version kubeadm $(packages); }

# Whatever this fails to pull, kubeadm pulls before it changes anything.
pull_images() {
	install_version kubeadm || return
	kubeadm config images pull --kubernetes-version "v$version" --image-repository "$1" || true
}

upgrade_node() {
	install_version kubeadm && kubeadm upgrade "$@" || return
	# The flag does nothing, a kubelet from 1.35 on refuses it, and only kubeadm 1.35 removes it.
	if [ "${minor#1.}" -ge 35 ]; then sed -i -E 's/ ?--pod-infra-container-image=[^ "]*//' /var/lib/kubelet/kubeadm-flags.env; fi
	install_version $(packages) && systemctl daemon-reload && systemctl restart kubelet
}
