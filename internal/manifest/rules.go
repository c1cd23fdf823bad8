package manifest

import (
	"fmt"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/ext"
)

// rule is one of the CRD's CEL rules.
type rule struct {
	Rule              string `yaml:"rule"`
	Message           string `yaml:"message"`
	MessageExpression string `yaml:"messageExpression"`
	FieldPath         string `yaml:"fieldPath"`
	// OptionalOldSelf marks a rule that compares with the stored object, and also holds without one.
	OptionalOldSelf bool `yaml:"optionalOldSelf"`
}

// ruleRunner evaluates rules. It parses each on first use and checks no types, which the API
// server's own validator would do for all of them at every start. A test holds the two to the same
// verdicts.
type ruleRunner struct {
	env      *cel.Env
	programs map[string]cel.Program
}

func newRuleRunner() (*ruleRunner, error) {
	// Version 2 is the string library that Kubernetes offers to CRDs.
	env, err := cel.NewEnv(ext.Strings(ext.StringsVersion(2)), cel.OptionalTypes(),
		cel.Function("sum", cel.MemberOverload("sum", []*cel.Type{cel.ListType(cel.IntType)}, cel.IntType, cel.UnaryBinding(sum))))
	if err != nil {
		return nil, fmt.Errorf("preparing the CRD's rules: %w", err)
	}
	return &ruleRunner{env: env, programs: map[string]cel.Program{}}, nil
}

// sum is the one function that the rules take from Kubernetes' list library.
func sum(list ref.Val) ref.Val {
	var total types.Int
	for items := list.(traits.Lister).Iterator(); items.HasNext() == types.True; {
		n, _ := items.Next().(types.Int)
		total += n
	}
	return total
}

// violation returns the rule's message if self breaks it, and "" if not.
func (r *ruleRunner) violation(rule rule, self any) (string, error) {
	if strings.Contains(rule.Rule, "oldSelf") && !rule.OptionalOldSelf {
		return "", nil // A file is judged as a new object is.
	}
	holds, err := r.eval(rule.Rule, self)
	if err != nil || holds == true {
		return "", err
	}
	if rule.MessageExpression == "" {
		return rule.Message, nil
	}
	message, err := r.eval(rule.MessageExpression, self)
	return fmt.Sprint(message), err
}

func (r *ruleRunner) eval(expression string, self any) (any, error) {
	program, ok := r.programs[expression]
	if !ok {
		// Kubernetes escapes a key that is a reserved word of CEL.
		ast, issues := r.env.Parse(strings.ReplaceAll(expression, "__namespace__", "namespace"))
		if issues.Err() != nil {
			return nil, issues.Err()
		}
		var err error
		if program, err = r.env.Program(ast, cel.EvalOptions(cel.OptOptimize)); err != nil {
			return nil, err
		}
		r.programs[expression] = program
	}
	result, _, err := program.Eval(map[string]any{"self": self, "oldSelf": types.OptionalNone})
	if err != nil {
		return nil, err
	}
	return result.Value(), nil
}
