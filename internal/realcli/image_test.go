package realcli

import (
	"bytes"
	"image"
	"image/png"

	ar "github.com/agentrunner/agentrunner"
	at "github.com/agentrunner/agentrunner/agenttest"
)

func picture() []byte { return pictureOf(48, 32) }

func pictureOf(width, height int) []byte {
	var b bytes.Buffer
	_ = png.Encode(&b, image.NewGray(image.Rect(0, 0, width, height)))
	return b.Bytes()
}

func checkImage(f *fixture) {
	t := f.play(prompt{with: []ar.PromptOption{ar.WithImage(picture())}}, at.Say("Black.")).completed("Black.")
	t.wantPicture(48, 32)
}

func checkImageAlone(f *fixture) {
	// A prompt with no text has no tag, so the queue answers it.
	f.model.Clear()
	defer f.model.Clear()
	f.model.Queue(at.Say("Black."))
	before := len(f.model.Requests())
	result, err := f.runner().Run(f.ctx, "", ar.WithImage(pictureOf(40, 56)))
	f.must(err)
	if result.Output != "Black." {
		f.Errorf("the output is %q", result.Output)
	}
	(&turn{f: f, requests: f.model.Requests()[before:]}).wantPicture(40, 56)
}

func (t *turn) wantPicture(width, height int) {
	t.f.Helper()
	for _, m := range t.request().Messages {
		for _, data := range m.Images {
			if c, _, err := image.DecodeConfig(bytes.NewReader(data)); err == nil && c.Width == width && c.Height == height {
				return
			}
		}
	}
	t.f.Error("the picture did not reach the model")
}
