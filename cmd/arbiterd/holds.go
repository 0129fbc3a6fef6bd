package main

import (
	"errors"
	"net/url"
	"strings"

	"github.com/merge-arbiter/arbiterd/internal/server"
)

type holdFlags struct {
	GatewayStore    string `placeholder:"URL" help:"Keep holds and remembered passages in Valkey or Redis, at redis://HOST:PORT, so that replicas share them."`
	ReviewListen    string `placeholder:"ADDRESS" help:"Serve the page and the API with which people answer holds."`
	ReviewTokenFile string `placeholder:"FILE" help:"The reviewers' tokens, in the format of --token-file."`
	ReviewURL       string `name:"review-url" placeholder:"URL" help:"Where reviewers reach --review-listen, for the link in a notice."`
}

func (f holdFlags) config() (server.HoldsConfig, error) {
	config := server.HoldsConfig{
		StoreURL: f.GatewayStore, ReviewListen: f.ReviewListen, ReviewTokenFile: f.ReviewTokenFile, ReviewURL: strings.TrimRight(f.ReviewURL, "/"),
	}
	switch page, err := url.Parse(config.ReviewURL); {
	case f.ReviewListen != "" && f.ReviewTokenFile == "":
		return config, errors.New("--review-listen: needs --review-token-file, even on loopback, which an agent with a shell can reach")
	case f.ReviewURL != "" && (err != nil || page.Host == "" || config.ReviewURL != "http://"+page.Host && config.ReviewURL != "https://"+page.Host):
		return config, errors.New("--review-url: must be a URL with no path, such as https://approvals.example")
	}
	return config, nil
}
