package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"

	"github.com/wakeline/wakeline/api/wire"
)

// Download hands use each file of an output artifact as it is stored: the one, or all of a folder's by their
// paths within it. It gives the paths of the empty folders. The workflow chose all those names.
func (c *Client) Download(
	ctx context.Context, uid, nodeID, artifact string, use func(name string, content io.Reader) error,
) (emptyFolders []string, err error) {
	route := fmt.Sprintf("/artifact-files/%s/archived-workflows/%s/%s/outputs/%s",
		url.PathEscape(c.Namespace), url.PathEscape(uid), url.PathEscape(nodeID), url.PathEscape(artifact))
	var folder wire.Files
	err = c.read(ctx, route, func(response *http.Response) error {
		if _, attached, err := mime.ParseMediaType(response.Header.Get("Content-Disposition")); err == nil {
			return use(attached["filename"], response.Body)
		}
		return json.NewDecoder(response.Body).Decode(&folder)
	})
	for i := 0; err == nil && i < len(folder.Files); i++ {
		name := folder.Files[i]
		err = c.read(ctx, route+"/"+wire.EscapePath(name), func(response *http.Response) error { return use(name, response.Body) })
	}
	return folder.EmptyFolders, err
}

func (c *Client) read(ctx context.Context, route string, use func(*http.Response) error) error {
	response, err := c.send(ctx, http.MethodGet, route, nil, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close() //nolint:errcheck // It is only read.
	return use(response)
}
