package controlplane

// RunController starts a further program that takes --kubeconfig, with every right. It ends with the plane.
func (p *Plane) RunController(program string) error {
	_, err := p.run(program, "--kubeconfig="+p.path(componentsKubeconfig))
	return err
}
