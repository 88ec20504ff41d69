package workflow

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
)

// wallTimes are the times on a clock that a line of cron names. They are written as if in UTC,
// and so know nothing of zones or daylight saving.
type wallTimes interface {
	// next returns the first of them after a time, or the zero time if there is none.
	next(after time.Time) time.Time
	namesEveryHour() bool
}

func parseWallTimes(line string) (wallTimes, error) {
	length, isInterval := strings.CutPrefix(strings.ToLower(line), "@every ")
	if isInterval {
		return parseInterval(line, length)
	}
	return parseFields(line)
}

// interval names its own multiples, counted from the zero time, which is a Monday's midnight.
type interval time.Duration

var wholeDays = regexp.MustCompile(`^\d{1,4}d$`)

func parseInterval(line, length string) (wallTimes, error) {
	if wholeDays.MatchString(length) {
		days, _ := strconv.Atoi(strings.TrimSuffix(length, "d")) // the pattern admits only numbers
		length = fmt.Sprintf("%dh", 24*days)
	}
	duration, err := time.ParseDuration(length)
	if err != nil || duration < time.Second || duration%time.Second != 0 {
		return nil, fmt.Errorf("%q: the interval must be a whole number of seconds, such as 10s, 1h30m or 2d", line)
	}
	return interval(duration), nil
}

func (i interval) next(after time.Time) time.Time {
	return after.Truncate(time.Duration(i)).Add(time.Duration(i))
}

func (i interval) namesEveryHour() bool { return time.Duration(i) <= time.Hour }

// fields names the times that match five or six fields of cron.
type fields struct{ spec *cron.SpecSchedule }

// longestGapYears is between the rarest days that a line can name, such as February's fifth Mondays.
const longestGapYears = 40

// The last three options keep the meaning of stored schedules: either day field may match,
// "*/60" is allowed, and the days "1/2" end on Saturday.
var cronParser = cron.MustNewParser(
	cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.Extended |
		cron.DowOrDom | cron.LenientSteps | cron.DowStepToSaturday,
).WithMaxSearchYears(longestGapYears)

// lastWeekday matches the usual spelling of a month's last Friday, 5L, which the parser knows as 5#L.
var lastWeekday = regexp.MustCompile(`\b([0-7]|sun|mon|tue|wed|thu|fri|sat)l\b`)

func parseFields(line string) (wallTimes, error) {
	const notCron = `%q is not cron syntax, such as "30 2 * * *" or "@every 10s"`
	parsed, err := cronParser.Parse(lastWeekday.ReplaceAllString(strings.ToLower(line), "${1}#l"))
	if err != nil {
		return nil, fmt.Errorf(notCron+": %w", line, err)
	}
	// The parser also has words of its own, such as @manual, and takes a lone comma for an empty field.
	spec, isFields := parsed.(*cron.SpecSchedule)
	if !isFields || spec.Second == 0 || spec.Minute == 0 || spec.Hour == 0 {
		return nil, fmt.Errorf(notCron, line)
	}
	if spec.Next(time.Unix(0, 0).UTC()).IsZero() {
		return nil, fmt.Errorf("%q names no day that ever comes", line)
	}
	return fields{spec}, nil
}

func (f fields) next(after time.Time) time.Time { return f.spec.Next(after) }

func (f fields) namesEveryHour() bool {
	const everyHour = 1<<24 - 1
	return f.spec.Hour&everyHour == everyHour
}
