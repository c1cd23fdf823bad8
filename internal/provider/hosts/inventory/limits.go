package inventory

// MaxHosts is the most hosts that an inventory may expand to.
const MaxHosts = 100_000

const (
	maxFileBytes = 16 << 20
	// maxMentions lets every host stand in ten groups.
	maxMentions     = 10 * MaxHosts
	maxGroups       = 10_000
	maxLinks        = 10 * maxGroups
	maxPatternBytes = 512
	// maxDepth holds for groups in groups, values in values, and folders of variable files.
	maxDepth = 100
	// maxAliased is how many YAML nodes a file's aliases may stand for.
	maxAliased = 1_000_000
	// maxDigits keeps a number's conversion, which is quadratic, quick. Python stops there too.
	maxDigits = 4300
)
