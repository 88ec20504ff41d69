package machine

import (
	"testing"
	"testing/fstest"
)

func TestABoardIsKnownByItsVendorsName(t *testing.T) {
	for model, wantBusyWatts := range map[string]float64{
		"Raspberry Pi 3 Model B Plus Rev 1.3":   5.6,
		"Raspberry Pi 4 Model B Rev 1.4":        5,
		"Raspberry Pi 400 Rev 1.0":              5.2,
		"Raspberry Pi 5 Model B Rev 1.0":        9.7,
		"Raspberry Pi 500 Rev 1.0":              9,
		"Raspberry Pi Compute Module 4 Rev 1.1": 4.6,
		"RK3588S OPi 5 Pro":                     10,
		"RK3588 OPi 5 Plus":                     10.9,
		"Xunlong Orange Pi 5 Max":               10.9,
		"OrangePi Zero2 W":                      2.4,
		"Radxa ROCK 5C":                         9.5,
		"Raspberry Pi 3 Model B Rev 1.2":        0,
		"ASRock 5B":                             0,
		"":                                      0,
	} {
		b, known := identifyBoard(fstest.MapFS{"firmware/devicetree/base/model": {Data: []byte(model + "\x00")}})
		if b.busyWatts != wantBusyWatts || known != (wantBusyWatts > 0) {
			t.Errorf("%q is taken for %+v", model, b)
		}
	}
}

func TestAPCIsKnownByItsFirmware(t *testing.T) {
	b, _ := identifyBoard(fstest.MapFS{
		"class/dmi/id/product_name": {Data: []byte("Default string\n")},
		"class/dmi/id/board_name":   {Data: []byte("NucBoxG3_Plus\n")},
	})
	if b.idleWatts != 9.3 {
		t.Errorf("it is taken for %+v", b)
	}
}
