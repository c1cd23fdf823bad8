package fit

// tour visits every node once in long strides. Names cluster by pool and by zone, so a walk in
// their order would pass thousands of like nodes before it met another kind.
type tour struct{ nodes, stride int }

func tourOf(nodes int) tour {
	// Strides of the golden ratio leave the most even gaps.
	stride := max(1, nodes*618/1000)
	for gcd(stride, nodes) > 1 {
		stride++
	}
	return tour{nodes, stride}
}

func (t tour) after(node int) int {
	if node += t.stride; node >= t.nodes {
		node -= t.nodes
	}
	return node
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
