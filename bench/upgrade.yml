# A rolling patch run, as one would write it for Ansible. It gathers no facts, and reboots only where that is required.
- hosts: nodes
  serial: 20%
  gather_facts: false
  vars:
    kubectl: kubectl --kubeconfig /etc/kubernetes/admin.conf
  tasks:
    - name: Drain
      command: "{{ kubectl }} drain {{ inventory_hostname }} --ignore-daemonsets --timeout 10m"
      delegate_to: "{{ groups.masters[0] }}"
    - name: Upgrade
      apt: {update_cache: true, upgrade: dist}
    - name: Ask whether to reboot
      stat: {path: /run/reboot-required}
      register: required
    - name: Reboot
      reboot: {reboot_command: /usr/local/bin/systemctl reboot}
      when: required.stat.exists
    - name: Wait until the Node is Ready, and uncordon
      shell: "{{ kubectl }} wait --for condition=Ready --timeout 5m node {{ inventory_hostname }} && {{ kubectl }} uncordon {{ inventory_hostname }}"
      delegate_to: "{{ groups.masters[0] }}"
