package client

import (
	"context"
	"io"
	"net/http"
	"net/url"
)

// Backup opens a backup of the gateway. The ticket shows that the caller can write to its data folder; see `verge backup`.
func (c *Client) Backup(ctx context.Context, ticket string) (io.ReadCloser, error) {
	r, err := c.request(ctx, http.MethodPost, "/v1/backup", url.Values{"ticket": {ticket}}, nil)
	if err != nil {
		return nil, err
	}
	return c.send(r)
}
