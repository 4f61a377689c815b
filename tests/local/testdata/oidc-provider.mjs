// An OpenID provider whose own pages sign in any name, as a member of the group of that name.
// It is run in the folder that holds the package, with its port and the client's redirect URLs.
import Provider from "oidc-provider";

/** @type {string[]} */
const [port, ...redirects] = process.argv.slice(1);

new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "wakeline", client_secret: "the-clients-own-secret", redirect_uris: redirects }],
  pkce: { required: () => true },
  claims: { openid: ["sub"], email: ["email", "email_verified"], groups: ["groups"] },
  conformIdTokenClaims: process.env.CLAIMS_IN_ID_TOKEN !== "true",
  findAccount: (/** @type {unknown} */ _, /** @type {string} */ name) => ({
    accountId: name,
    claims: () => ({ sub: name, email: `${name}@example.com`, email_verified: true, groups: [name, "everybody"] }),
  }),
}).listen(Number(port), "127.0.0.1");
