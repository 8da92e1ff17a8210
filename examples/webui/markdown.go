package main

import (
	"reflect"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/agentrunner/agentrunner/transcript"
)

// markdown knows no HTML, so what an agent writes of that stays text.
var markdown = goldmark.New(
	goldmark.WithParser(parser.NewParser(
		parser.WithBlockParsers(without(parser.DefaultBlockParsers(), parser.NewHTMLBlockParser())...),
		parser.WithInlineParsers(without(parser.DefaultInlineParsers(), parser.NewRawHTMLParser())...),
		parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...),
	)),
	goldmark.WithExtensions(extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)), extension.Strikethrough),
)

func without(parsers []util.PrioritizedValue, unwanted any) []util.PrioritizedValue {
	return slices.DeleteFunc(parsers, func(p util.PrioritizedValue) bool { return reflect.TypeOf(p.Value) == reflect.TypeOf(unwanted) })
}

// render returns Markdown as HTML. A picture becomes a link, since fetching its
// address could carry the project's secrets away.
func render(source string) string {
	document := markdown.Parser().Parse(text.NewReader([]byte(source)))
	var pictures []*ast.Image
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if picture, ok := node.(*ast.Image); ok && entering {
			pictures = append(pictures, picture)
		}
		return ast.WalkContinue, nil
	})
	for _, picture := range pictures {
		link := ast.NewLink()
		link.Destination = picture.Destination
		link.AppendChild(link, ast.NewString([]byte("Picture: ")))
		for picture.HasChildren() {
			link.AppendChild(link, picture.FirstChild())
		}
		picture.Parent().ReplaceChild(picture.Parent(), picture, link)
	}
	var html strings.Builder
	_ = markdown.Renderer().Render(&html, []byte(source), document) // a Builder does not fail
	return html.String()
}

func renderItems(items []transcript.Item, markup map[int]string) {
	for _, item := range items {
		if item.Type == transcript.ItemAssistant || item.Type == transcript.ItemThinking {
			markup[item.Key] = render(item.Text)
		}
		renderItems(item.Items, markup)
	}
}
