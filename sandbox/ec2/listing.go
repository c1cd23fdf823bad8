package ec2

import (
	"cmp"
	"crypto/rand"
	"regexp"
	"slices"
	"strings"
)

type paging struct {
	token string
	size  int
}

func (c *Cloud) paging(r *request, fewest int) paging {
	asked := r.number("MaxResults", fewest, 1000)
	return paging{r.text("NextToken"), min(cmp.Or(asked, c.config.PageSize), c.config.PageSize)}
}

// turn returns one page of a listing, which is made for the first page and kept for the later ones.
func turn[T any](c *Cloud, p paging, list func() ([]T, *Error)) (page []T, next string, refused *Error) {
	rest, known := c.pages[p.token].([]T)
	switch {
	case p.token == "":
		rest, refused = list()
	case !known:
		refused = refusal("InvalidPaginationToken", "The pagination token is not valid.")
	}
	if len(rest) > p.size {
		next = rand.Text()
		c.pages[next], rest = rest[p.size:], rest[:p.size]
	}
	return slices.Clone(rest), next, refused
}

// filters keep an entry if each of them matches one of its values. They are applied to a page, so
// a page in the middle of a listing can be empty.
type filters map[string]*regexp.Regexp

// attributes are an entry's values by the names of filters.
type attributes map[string][]string

var wildcards = strings.NewReplacer(`\*`, ".*", `\?`, ".?")

func (r *request) filters(known attributes) filters {
	all := filters{}
	for _, entry := range r.entries("Filter", ".Name") {
		name, values := r.text(entry+".Name"), r.list(entry+".Value")
		_, takesTags := known["tag-key"]
		if _, ok := known[name]; !ok && (!takesTags || !strings.HasPrefix(name, "tag:")) {
			r.refuse(invalidValue("The filter '%s' is invalid", name))
		}
		for i, value := range values {
			values[i] = wildcards.Replace(regexp.QuoteMeta(strings.ToValidUTF8(value, "")))
		}
		all[name] = regexp.MustCompile("^(" + strings.Join(values, "|") + ")$")
	}
	return all
}

func (f filters) keep(entry attributes) bool {
	for name, pattern := range f {
		if !slices.ContainsFunc(entry[name], pattern.MatchString) {
			return false
		}
	}
	return true
}

func (a attributes) tagged(tags []tagXML) attributes {
	a["tag-key"] = nil
	for _, tag := range tags {
		a["tag-key"], a["tag:"+tag.Key] = append(a["tag-key"], tag.Key), []string{tag.Value}
	}
	return a
}

func filtered[T interface{ attributes() attributes }](page []T, f filters) []T {
	return slices.DeleteFunc(page, func(entry T) bool { return !f.keep(entry.attributes()) })
}
