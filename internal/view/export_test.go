package view

import "reflect"

// Leftovers names the indexes that hold more than those of a new View.
func (v *View) Leftovers() []string {
	var names []string
	fresh := reflect.ValueOf(New()).Elem()
	for field, value := range reflect.ValueOf(v).Elem().Fields() {
		if kind := value.Kind(); (kind == reflect.Map || kind == reflect.Slice) && value.Len() != fresh.FieldByIndex(field.Index).Len() {
			names = append(names, field.Name)
		}
	}
	return names
}
