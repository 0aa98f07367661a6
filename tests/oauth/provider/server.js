// A real OAuth provider, on the loopback port that is its argument. Each test registers a client of its own.
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

const port = Number(process.argv[2]);
const hour = 3600;
const provider = new Provider(`http://127.0.0.1:${port}`, {
  scopes: ["openid", "offline_access", "tickets"],
  features: {
    clientCredentials: { enabled: true },
    devInteractions: { enabled: false }, // its pages load a font from the internet
    introspection: { enabled: true, allowedPolicy: () => true },
    registration: { enabled: true },
    revocation: { enabled: true, allowedPolicy: () => true },
  },
  pkce: { required: () => true },
  rotateRefreshToken: true, // one that is used twice revokes its whole grant
  issueRefreshToken: (_, client) => client.grantTypeAllowed("refresh_token"),
  expiresWithSession: () => false,
  findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
  ttl: { AccessToken: hour, ClientCredentials: hour, Grant: hour, Interaction: hour, RefreshToken: hour, Session: hour },
});

provider.use(async (context, next) => {
  if (!context.path.startsWith("/interaction/")) return next();
  const { req, res } = context;
  const { params } = await provider.interactionDetails(req, res);
  if (context.method === "GET") {
    context.type = "html";
    context.body = '<form method="post"><button name="allow">Allow</button><button name="deny">Deny</button></form>';
    return;
  }
  let result = { error: "access_denied" };
  if ((await text(req)).startsWith("allow")) {
    const grant = new provider.Grant({ accountId: "pat", clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    result = { login: { accountId: "pat" }, consent: { grantId: await grant.save() } };
  }
  context.status = 303;
  context.redirect(await provider.interactionResult(req, res, result));
});

provider.listen(port, "127.0.0.1");
