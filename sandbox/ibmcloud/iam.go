package ibmcloud

import (
	"crypto/rand"
	"net/http"
	"strings"
	"time"
)

const (
	tokenPath   = "/identity/token"
	apiKeyGrant = "urn:ibm:params:oauth:grant-type:apikey" //nolint:gosec // the name of a grant, not a credential
	podGrant    = "urn:ibm:params:oauth:grant-type:cr-token"
)

// Trust lets the pod that shows a token act as the trusted profile of a name.
func (c *Cloud) Trust(profile, podToken string) {
	c.locked(func() { c.trusted = [2]string{profile, podToken} })
}

// ExpireTokens ends every token issued so far, sooner than IAM said.
func (c *Cloud) ExpireTokens() {
	c.locked(func() { clear(c.tokens) })
}

func (c *Cloud) issueToken(w http.ResponseWriter, r *http.Request) {
	switch grant := r.PostFormValue("grant_type"); {
	case grant == podGrant && [2]string{r.PostFormValue("profile_name"), r.PostFormValue("cr_token")} != c.trusted:
		respond(w, http.StatusBadRequest, object{"errorCode": unpublishedCode, "errorMessage": "No trusted profile matches the compute resource."})
	case grant != apiKeyGrant && grant != podGrant:
		respond(w, http.StatusBadRequest, object{"errorCode": unpublishedCode, "errorMessage": "Property missing or unsupported: grant_type."})
	case grant == apiKeyGrant && r.PostFormValue("apikey") != c.apiKey:
		respond(w, http.StatusBadRequest, object{"errorCode": "BXNIM0415E", "errorMessage": "Provided API key could not be found."})
	default:
		token := "token-" + rand.Text()
		expiry := time.Now().Add(c.config.TokenLifetime)
		c.tokens[token] = expiry
		respond(w, http.StatusOK, object{
			"access_token":  token,
			"refresh_token": "not_supported",
			"token_type":    "Bearer",
			"expires_in":    int(c.config.TokenLifetime.Seconds()),
			"expiration":    expiry.Unix(),
		})
	}
}

func (c *Cloud) authenticate(r *http.Request) *refusal {
	token, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !isBearer || time.Now().After(c.tokens[token]) {
		return unpublished(http.StatusUnauthorized, "Your token is missing, invalid or expired. Log in again.")
	}
	return nil
}
