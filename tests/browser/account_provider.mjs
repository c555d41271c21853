// A real issuer for an MCP server, with open registration: node account_provider.mjs NODE_MODULES
// It prints its address. `GET /token-info?token=T` describes a token that is still valid.

import { once } from "node:events";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const { Provider } = await import(pathToFileURL(createRequire(`${process.argv[2]}/`).resolve("oidc-provider")));

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
// Not 127.0.0.1: to a browser this is another site, as a real issuer is.
const issuer = `http://localhost:${server.address().port}`;

const provider = new Provider(issuer, {
  scopes: ["openid", "offline_access", "notes"],
  pkce: { required: () => true },
  rotateRefreshToken: true,
  features: {
    devInteractions: { enabled: false },
    registration: { enabled: true },
    revocation: { enabled: true },
    resourceIndicators: { getResourceServerInfo: (_, audience) => ({ audience, scope: "notes" }) },
  },
});

async function interact(request, response, accountId) {
  const { params } = await provider.interactionDetails(request, response);
  if (!accountId) {
    response.setHeader("Content-Type", "text/html");
    return response.end(`<!doctype html><link rel="icon" href="data:,"><title>Issuer</title>
      <form><input name="user" aria-label="User"><button>Allow</button></form>`);
  }
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  grant.addResourceScope(params.resource, "notes");
  return provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
}

const serve = provider.callback();
server.on("request", async (request, response) => {
  const { pathname, searchParams: query } = new URL(request.url, issuer);
  if (pathname.startsWith("/interaction/")) return interact(request, response, query.get("user"));
  if (pathname !== "/token-info") return serve(request, response);
  return response.end(JSON.stringify((await provider.AccessToken.find(query.get("token"))) ?? null));
});
console.log(issuer);
