// Worker keys that have no declaration in the product: their names hold a part of the user's choosing, or they are
// Kafka's client properties, which are handed on as text. These declarations serve the reference alone.
import { TIMEOUT_DEFAULTS } from '../../runtime/kafka/settings.ts'
import { boolean, int, list, oneOf, prefixed, secret, string, type Settings } from '../../sdk/index.ts'

const text = (doc: string): Settings[string] => string({ doc, default: null })
const hidden = (doc: string): Settings[string] => secret({ doc, default: null })
const timeout = (key: keyof typeof TIMEOUT_DEFAULTS, doc: string): Settings => ({
  [key]: int({ doc, default: TIMEOUT_DEFAULTS[key] }),
})

export const accessKeys: Settings = {
  'rest.auth.admin.user.NAME': hidden('The password of a user who may do everything.'),
  'rest.auth.admin.token.LABEL': hidden('A bearer token that may do everything.'),
  'rest.auth.readonly.user.NAME': hidden('The password of a user who may only `GET`, and sees no secrets.'),
  'rest.auth.readonly.token.LABEL': hidden('A bearer token with the same rights.'),
  'listeners.https.ssl.': prefixed({ doc: "The `ssl.*` keys below, for HTTPS. With none, the worker's own apply." }),
  'listeners.https.ssl.client.auth': oneOf(['none', 'requested', 'required'], {
    doc: 'Whether callers show a certificate that the truststore trusts.',
    default: 'none',
  }),
  'rest.host.name': text('The host to listen on, if `listeners` is not set.'),
  'rest.port': int({ doc: 'The port to listen on, if `listeners` is not set.', default: 8083 }),
}

export const providerKeys: Settings = {
  'config.providers': list({ doc: 'The names that `${name:[path:]key}` placeholders may use.', default: [] }),
  'config.providers.NAME.class': string({
    doc: '`FileConfigProvider`, `DirectoryConfigProvider`, `EnvVarConfigProvider`, `KubernetesSecretConfigProvider`, `KubernetesConfigMapConfigProvider`, or a plugin. The full class names of Kafka and Strimzi work too.',
  }),
  'config.providers.NAME.param.separator': text(
    'What a Kubernetes provider puts between the values that match a pattern. By default a line end.',
  ),
  'config.providers.NAME.param.allowed.paths': list({
    doc: 'The folders that a file or directory provider may read. Empty allows all.',
    default: [],
  }),
  'config.providers.NAME.param.allowlist.pattern': string({
    doc: 'The variables that an environment provider may read, as a regular expression.',
    default: '.*',
  }),
}

export const inheritedKeys: Settings = {
  ...Object.fromEntries(
    ['key', 'value', 'header'].map((part) => [
      `${part}.converter`,
      text(`The ${part} converter of connectors that name none. Its settings go under \`${part}.converter.\`.`),
    ]),
  ),
  'consumer.': prefixed({ doc: "Client keys for reading records, and defaults for a connector's consumer keys." }),
  'producer.': prefixed({ doc: 'Client keys for writing dead letters.' }),
  'admin.': prefixed({ doc: 'Client keys for creating dead-letter topics and changing offsets.' }),
  'connector.client.config.override.policy': oneOf(['All', 'None', 'Principal', 'Allowlist'], {
    doc: 'Which client keys a connector may override.',
    default: 'All',
  }),
  'connector.client.config.override.allowlist': list({ doc: 'Those keys, under `Allowlist`.', default: [] }),
  'java.security.auth.login.config': text('A JAAS file, for clients that have no `sasl.jaas.config`.'),
  'java.security.krb5.conf': text("Kerberos's config, in place of `KRB5_CONFIG` or `/etc/krb5.conf`."),
  'org.apache.kafka.sasl.oauthbearer.allowed.files': list({
    doc: 'The assertion, key and template files that a connector may name.',
    default: [],
  }),
  'org.apache.kafka.sasl.oauthbearer.allowed.urls': list({
    doc: 'The `file:` URLs of tokens that a connector may name.',
    default: [],
  }),
}

const storeType = oneOf(['JKS', 'PKCS12', 'PEM'], {
  doc: "The store's bytes decide, whichever is named.",
  default: null,
})

export const kafkaClientKeys: Settings = {
  'client.id': text('The name that brokers see. By default `penstock`, and for a task the name that Connect gives.'),
  'security.protocol': oneOf(['PLAINTEXT', 'SSL', 'SASL_PLAINTEXT', 'SASL_SSL'], {
    doc: 'Whether to use TLS, and whether to log in.',
    default: 'PLAINTEXT',
  }),
  'ssl.truststore.location': text("A file with the authorities to trust. By default Node's built-in list."),
  'ssl.truststore.password': hidden('Opens that file.'),
  'ssl.truststore.type': storeType,
  'ssl.truststore.certificates': text('The authorities as PEM text, in place of a file.'),
  'ssl.keystore.location': text("A file with the client's key and certificates, for mutual TLS."),
  'ssl.keystore.password': hidden('Opens that file.'),
  'ssl.keystore.type': storeType,
  'ssl.keystore.key': hidden('The key as PEM text, in place of a file.'),
  'ssl.keystore.certificate.chain': text('Its certificates as PEM text.'),
  'ssl.key.password': hidden("Opens an encrypted PEM key, or a JKS key whose password is not the store's."),
  'ssl.endpoint.identification.algorithm': string({
    doc: "Empty turns off the check of the broker's name against its certificate.",
    default: 'https',
  }),
  'ssl.enabled.protocols': list({ doc: 'The versions of TLS to offer.', default: ['TLSv1.2', 'TLSv1.3'] }),
  'sasl.mechanism': oneOf(['PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512', 'GSSAPI', 'OAUTHBEARER', 'AWS_MSK_IAM'], {
    doc: 'How to log in, if the protocol has SASL.',
    default: 'GSSAPI',
  }),
  'sasl.jaas.config': hidden("The mechanism's options, such as `username` and `password`, in JAAS form."),
  'sasl.kerberos.service.name': text("The first part of the brokers' Kerberos principals, such as `kafka`."),
  'sasl.login.callback.handler.class': text("Amazon's handler makes `OAUTHBEARER` log in with IAM."),
  'sasl.oauthbearer.token.endpoint.url': text('Where to get OAuth tokens, or a `file:` URL of one.'),
  'sasl.oauthbearer.jwt.retriever.class': text("Kafka's `JwtBearerJwtRetriever` chooses the JWT bearer grant."),
  'sasl.oauthbearer.client.credentials.client.id': text('In place of the JAAS option `clientId`.'),
  'sasl.oauthbearer.client.credentials.client.secret': hidden('In place of the JAAS option `clientSecret`.'),
  'sasl.oauthbearer.scope': text('In place of the JAAS option `scope`.'),
  'sasl.oauthbearer.header.urlencode': boolean({ doc: 'Whether to URL-encode the id and secret.', default: false }),
  'sasl.oauthbearer.assertion.file': text('A file with a signed assertion.'),
  'sasl.oauthbearer.assertion.private.key.file': text('A PEM key to sign assertions with, in place of that file.'),
  'sasl.oauthbearer.assertion.private.key.passphrase': hidden('Opens that key.'),
  'sasl.oauthbearer.assertion.algorithm': oneOf(['RS256', 'ES256'], { doc: 'How to sign.', default: 'RS256' }),
  'sasl.oauthbearer.assertion.template.file': text('JSON with a `header` and a `payload` to add to each assertion.'),
  'sasl.oauthbearer.assertion.claim.iss': text("An assertion's issuer."),
  'sasl.oauthbearer.assertion.claim.sub': text("An assertion's subject."),
  'sasl.oauthbearer.assertion.claim.aud': text("An assertion's audience."),
  'sasl.oauthbearer.assertion.claim.exp.seconds': int({ doc: 'How long an assertion lasts.', default: 300 }),
  'sasl.oauthbearer.assertion.claim.nbf.seconds': int({ doc: 'How long it has been valid already.', default: 60 }),
  'sasl.oauthbearer.assertion.claim.jti.include': boolean({ doc: 'Whether each has a random id.', default: false }),
  ...timeout('socket.connection.setup.timeout.ms', 'How long a broker may be silent while a connection opens.'),
  ...timeout('request.timeout.ms', 'How long a broker may be silent while it owes an answer.'),
  ...timeout('default.api.timeout.ms', 'How long one call keeps trying before it reports an outage.'),
  ...timeout('metadata.max.age.ms', 'How often to look for new topics, partitions and leaders.'),
  'client.rack': text(
    'Where the client runs. Brokers with a `replica.selector.class` then serve it from a replica there.',
  ),
}
