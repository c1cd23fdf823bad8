package budget

import (
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
)

// Limit is a number of nodes, or a percentage of them.
type Limit struct {
	Amount  int
	Percent bool
}

// Default is the limit on nodes that no stated budget selects.
func Default() Limit { return Limit{Amount: 20, Percent: true} }

// ParseLimit reads a count such as 2, or a percentage such as 25%.
func ParseLimit(value intstr.IntOrString) (Limit, error) {
	digits, percent := strings.CutSuffix(value.String(), "%")
	amount, err := strconv.Atoi(digits)
	if err != nil || amount < 0 || percent && amount > 100 {
		return Limit{}, fmt.Errorf("%q is neither a number of nodes nor a percentage; use, say, 2 or 25%%", value.String())
	}
	return Limit{Amount: amount, Percent: percent}, nil
}

// Of returns the limit for a budget of total nodes. A percentage rounds down, but only 0% gives 0.
func (l Limit) Of(total int) int {
	if !l.Percent || l.Amount == 0 {
		return l.Amount
	}
	return max(1, total*l.Amount/100)
}

func (l Limit) String() string {
	if l.Percent {
		return strconv.Itoa(l.Amount) + "%"
	}
	return strconv.Itoa(l.Amount)
}
