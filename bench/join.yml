# The checks and the join of `poolwright hosts scaleup` for kubeadm workers, as one would write them
# for Ansible. Wherever the gathered facts or the master can answer, no task is sent to every host.
- name: Read the cluster and make a token
  hosts: masters[0]
  gather_facts: false
  environment: &admin {KUBECONFIG: /etc/kubernetes/admin.conf}
  tasks:
    - command: kubectl get nodes -o json
      register: nodes
    - command: kubeadm token create --ttl 15m --print-join-command
      register: join

- name: Check and join the new hosts
  hosts: new_nodes
  vars:
    master: "{{ hostvars[groups.masters[0]] }}"
    nodes: "{{ (master.nodes.stdout | from_json)['items'] }}"
    minor: "{{ nodes[0].status.nodeInfo.kubeletVersion.split('.')[1] }}"
    endpoint: "{{ master.join.stdout.split()[2].split(':') }}"
    peers: "{{ ansible_play_hosts | map('extract', hostvars, 'ansible_facts') }}"
  tasks:
    - name: Read what the facts lack
      shell: |
        set -e
        kubeadm version -o short
        kubelet --version
        cat /proc/sys/net/ipv4/ip_forward
        echo $(($(date +%s) - {{ now().timestamp() | int }}))
        test -S /run/containerd/containerd.sock
        for file in kubelet.conf bootstrap-kubelet.conf pki/ca.crt; do test ! -e /etc/kubernetes/$file; done
      register: host
    - name: Check the route to the API
      wait_for: {host: "{{ endpoint[0] }}", port: "{{ endpoint[1] }}", timeout: 10}
    - name: Check the name, id, versions, forwarding, clock, swap and proxy
      assert:
        that:
          - ansible_nodename not in nodes | map(attribute='metadata.name')
          - ansible_machine_id not in nodes | map(attribute='status.nodeInfo.machineID')
          - peers | selectattr('nodename', 'eq', ansible_nodename) | list | length == 1
          - peers | selectattr('machine_id', 'eq', ansible_machine_id) | list | length == 1
          - host.stdout_lines[0].split('.')[1] == minor
          - minor | int - host.stdout_lines[1].split('.')[1] | int in range(4)
          - host.stdout_lines[2] == '1'
          - host.stdout_lines[3] | int | abs < 30
          - ansible_swaptotal_mb == 0
          - "'HTTPS_PROXY' not in ansible_env or endpoint[0] in ansible_env.NO_PROXY | default('')"
    - name: Join
      shell: systemctl enable kubelet && {{ master.join.stdout }} --ignore-preflight-errors {{ kubeadm_ignore_preflight_errors }}

- name: Label the nodes, wait until they are Ready, and revoke the token
  hosts: masters[0]
  gather_facts: false
  environment: *admin
  tasks:
    - command: kubectl label node {{ groups.new_nodes | join(' ') }} node-role.kubernetes.io/compute=true
    - command: kubectl wait --for condition=Ready --timeout 5m node {{ groups.new_nodes | join(' ') }}
    - command: kubeadm token delete {{ join.stdout.split()[4] }}
