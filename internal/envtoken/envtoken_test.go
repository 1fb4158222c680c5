package envtoken

import "testing"

func TestTheWarningIsAboutTheTokenThatIsUsed(t *testing.T) {
	for value, warned := range map[string]bool{
		"": false, " \r\n": false, "123456789012345": true, "123456789012345\r\n": true, " 1234567890123456\n": false,
	} {
		t.Setenv("DBTBOX_TOKEN", value)
		if got := Warning(); (got != "") != warned {
			t.Errorf("%q: the warning is %q", value, got)
		}
	}
}
