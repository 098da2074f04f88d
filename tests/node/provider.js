// An OpenID provider on loopback. Usage: node provider.js ACCOUNTS_FILE REDIRECT_URI. It prints its issuer.
// The file maps a login to its claims, and is read at each sign-in. Its key "next" says who signs in.

import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const [file, redirect] = process.argv.slice(2);
const accounts = () => JSON.parse(readFileSync(file, "utf8"));
const server = createServer();

server.listen(0, "127.0.0.1", () => {
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const provider = new Provider(issuer, {
    clients: [{ client_id: "clippyops", client_secret: "the-dashboards-secret", redirect_uris: [redirect] }],
    pkce: { required: () => true },
    claims: { profile: ["preferred_username", "groups"], email: ["email", "email_verified"] },
    features: { devInteractions: { enabled: false } },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...accounts()[sub] }) }),
  });
  const serve = provider.callback();
  server.on("request", async (request, response) => {
    if (!request.url.startsWith("/interaction/")) return serve(request, response);
    const accountId = accounts().next;
    const grant = new provider.Grant({ accountId, clientId: "clippyops" });
    grant.addOIDCScope("openid profile email");
    await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
  });
  console.log(`issuer ${issuer}`);
});
