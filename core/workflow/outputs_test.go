package workflow

import "testing"

func TestAnItemInAnOutputIsOnlyText(t *testing.T) {
	for _, c := range []struct{ name, item, want string }{
		{"$VERGE_ITEM.png", "a*", "a*.png"},
		{"${VERGE_ITEM}_*.png", "a*[1]", `a\*\[1\]_*.png`},
		{"$VERGE_ITEMS", "a", "$VERGE_ITEMS"},
		{"out/$VERGE_ITEM", "../../x", ""},
	} {
		f, err := File{Name: c.name, Pattern: IsPattern(c.name)}.forItem(c.item)
		if (err != nil) != (c.want == "") || err == nil && f.Name != c.want {
			t.Errorf("%q with %q: got %q and %v, want %q", c.name, c.item, f.Name, err, c.want)
		}
	}
}
