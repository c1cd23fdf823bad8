package inventory

import (
	"encoding/json"
	"maps"
	"slices"
)

// layer is the variables that one place sets.
type layer map[string]Variable

// Vars are the variables in effect for a host or a group.
type Vars struct {
	// layers are in order of precedence, weakest first.
	layers []layer
	vault  *Vault
	host   *Host
}

// Vars returns the host's variables, from wherever they are set.
func (h *Host) Vars() Vars {
	layers := append(groupLayers(h.lineage()), h.ownLayers()...)
	return Vars{append(layers, h.fileVars), h.vault, h}
}

// ownLayers are those of the host's lines.
func (h *Host) ownLayers() (layers []layer) {
	if first := h.entries[0]; first.pattern.port != "" {
		layers = append(layers, layer{portVar: {Name: portVar, At: first.at, value: json.Number(first.pattern.port)}})
	}
	for _, e := range h.entries {
		layers = append(layers, e.vars)
	}
	return layers
}

const portVar = "ansible_port"

func groupLayers(groups []*Group) []layer {
	layers := make([]layer, 2*len(groups), 2*len(groups)+4)
	for i, g := range groups {
		layers[i], layers[len(groups)+i] = g.vars, g.fileVars
	}
	return layers
}

// Get returns the first of some names that is set to anything but null, or an unset Variable.
func (v Vars) Get(names ...string) Variable {
	for _, name := range names {
		for _, l := range slices.Backward(v.layers) {
			if found, ok := l[name]; ok {
				if found.vault, found.host = v.vault, v.host; found.IsSet() {
					return found
				}
				break
			}
		}
	}
	return Variable{}
}

func (v Vars) merged() layer {
	flat := layer{}
	for _, l := range v.layers {
		maps.Copy(flat, l)
	}
	return flat
}
