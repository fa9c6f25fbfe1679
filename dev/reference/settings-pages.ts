import { join } from 'node:path'
import { builtinModuleUrls } from '../../cli/builtins.ts'
import { cloudConfig } from '../../runtime/config/cloud-keys.ts'
import * as common from '../../runtime/config/common-keys.ts'
import { consumerConfig } from '../../runtime/config/consumer-keys.ts'
import { resourceConfig } from '../../runtime/config/environment.ts'
import { PluginRegistry, type Plugin } from '../../runtime/plugins/registry.ts'
import { transactionConfig } from '../../runtime/transactions/config.ts'
import { workerSchema } from '../../runtime/worker/settings.ts'
import type { Setting } from '../../sdk/index.ts'
import { formatted } from './format.ts'
import { code, prose, settingsTable, table } from './markdown.ts'
import { accessKeys, inheritedKeys, kafkaClientKeys, providerKeys } from './worker-keys.ts'

export const REFERENCE_FOLDER = join(import.meta.dirname, '../../docs/reference')

const NOTICE = '<!-- Generated from the declarations in the source by `npm run reference`. -->'

const NULL_DEFAULTS_NOTE =
  'Where `replace.null.with.default` is not set, the default below applies only with a sink that stands in for a Java ' +
  'one. With any other sink it is `false`, so that a null stays a null.'

interface Page {
  readonly file: string
  readonly title: string
  /** One sentence, which the index shows too. */
  readonly summary: string
  readonly blocks: readonly string[]
}

/** convict's entries, as the tables take settings. */
const workerSettings = Object.fromEntries(
  Object.entries(workerSchema).map(([key, { format, default: defaultValue, aliases = [], ...rest }]) => {
    const type = format.slice('connect:'.length).toUpperCase() as Setting['type']
    return [key, { ...rest, type, defaultValue, aliases, importance: 'MEDIUM', read: String } satisfies Setting]
  }),
)

const workerPage: Page = {
  file: 'worker.md',
  title: 'Worker settings',
  summary: "The keys of a worker's properties file.",
  blocks: [
    'A `CONNECT_*` variable overrides a key: `CONNECT_GROUP_ID` is `group.id`.',
    '## Cluster and REST API',
    settingsTable(workerSettings),
    '## Threads, memory and disk',
    settingsTable(resourceConfig.settings),
    '## Access to the REST API',
    'With no credentials, every caller is an administrator. See [Running workers](../guides/cluster.md#securing-the-rest-api).',
    settingsTable(accessKeys),
    '## Config providers',
    'See [Secrets](../guides/cluster.md#secrets).',
    settingsTable(providerKeys),
    '## What connectors inherit',
    settingsTable(inheritedKeys),
    '## Kafka clients',
    '[Kafka security](../guides/kafka-security.md) has examples, and says which client gets which keys.',
    settingsTable(kafkaClientKeys),
  ],
}

const connectorPage: Page = {
  file: 'connector.md',
  title: 'Connector settings',
  summary: 'The keys that every connector has, whatever its sink.',
  blocks: [
    '## Basics',
    settingsTable({ ...common.commonConfig.settings, ...common.subscriptionConfig.settings }),
    '## Converters, transforms and predicates',
    settingsTable(common.stageConfig.settings),
    settingsTable(common.transformUseConfig.settings, 'transforms.ALIAS.'),
    settingsTable(common.predicateUseConfig.settings, 'predicates.ALIAS.'),
    '## Transactions',
    settingsTable(transactionConfig.settings),
    '## Errors',
    settingsTable(common.errorsConfig.settings),
    '## Configs from Confluent Cloud',
    settingsTable(cloudConfig.settings),
    '## Consumer',
    settingsTable(consumerConfig.settings, 'consumer.override.'),
  ],
}

function lastPart(name: string): string {
  return name.slice(name.lastIndexOf('.') + 1)
}

function namesOf({ definition }: Plugin): string[] {
  return [definition.name, ...(definition.aliases ?? [])]
}

/** Describes plugins that share their settings, such as the key and value forms of one transform. */
function describe(plugins: readonly Plugin[], titleOf: (plugin: Plugin) => string): string[] {
  const [first] = plugins
  if (!first) return []
  const { definition } = first
  const defaults = Object.entries(definition.kind === 'sink' ? (definition.connectorDefaults ?? {}) : {})
  const ownDefaults = defaults.map(([key, value]) => code(`${key}=${value}`)).join(', ')
  return [
    `## ${prose(plugins.map(titleOf).join(', '))}`,
    ...new Set(plugins.flatMap((plugin) => plugin.definition.doc ?? []).map(prose)),
    `In a config: ${plugins.flatMap(namesOf).map(code).join(', ')}.`,
    settingsTable(definition.config.settings),
    ...(ownDefaults === '' ? [] : [`Unless the connector says otherwise, it also sets ${ownDefaults}.`]),
  ]
}

function groupBy(plugins: readonly Plugin[], keyOf: (plugin: Plugin) => string): Plugin[][] {
  const keys = plugins.map(keyOf)
  return [...new Set(keys)].map((key) => plugins.filter((_, index) => keys[index] === key))
}

function describeAll(plugins: readonly Plugin[]): string[] {
  const family = ({ definition }: Plugin): string =>
    definition.name.replace(/\$(Key|Value)$/, '') + settingsTable(definition.config.settings)
  const titleOf = ({ definition: { name } }: Plugin): string =>
    plugins.filter((other) => lastPart(other.definition.name) === lastPart(name)).length > 1 ? name : lastPart(name)
  return groupBy(plugins, family).flatMap((group) => describe(group, titleOf))
}

/** A page for each sink's module, with the stand-ins for Java sinks and the extensions that it holds. */
function sinkPages(registry: PluginRegistry): Page[] {
  const plugins = [...registry.ofKind('sink'), ...registry.ofKind('extension')]
  return groupBy(plugins, ({ moduleUrl }) => moduleUrl).map((group) => {
    const name = lastPart(group[0]?.definition.name ?? '')
    return {
      file: `${name.replace(/(?<=[a-z])(?=[A-Z])/g, '-').toLowerCase()}.md`,
      title: `${name} settings`,
      summary: `The keys of ${code(name)}, besides [those of every connector](connector.md).`,
      blocks: describeAll(group),
    }
  })
}

function stagePages(registry: PluginRegistry): Page[] {
  const page = (kind: 'converter' | 'transform' | 'predicate', title: string, prefixes: string): Page => ({
    file: `${kind}s.md`,
    title,
    summary: `Each built-in ${kind} and its keys, which go under ${prefixes}.`,
    blocks: [...(kind === 'predicate' ? [] : [NULL_DEFAULTS_NOTE]), ...describeAll(registry.ofKind(kind))],
  })
  return [
    page('converter', 'Converters', '`key.converter.`, `value.converter.` or `header.converter.`'),
    page('transform', 'Transforms', '`transforms.ALIAS.`'),
    page('predicate', 'Predicates', '`predicates.ALIAS.`'),
  ]
}

function indexOf(pages: readonly Page[]): Page {
  const rows = pages.map(({ file, title, summary }) => [`[${title}](${file})`, summary])
  const summary = 'Every setting, with its type and its default.'
  return { file: 'README.md', title: 'Settings reference', summary, blocks: [table(['Page', 'Content'], rows)] }
}

/** The text of every page in the reference folder, by its file's name. */
export async function referencePages(): Promise<Map<string, string>> {
  const registry = await PluginRegistry.load(builtinModuleUrls)
  const pages = [workerPage, connectorPage, ...sinkPages(registry), ...stagePages(registry)]
  const texts = new Map<string, string>()
  for (const { file, title, summary, blocks } of [indexOf(pages), ...pages]) {
    texts.set(file, await formatted([NOTICE, `# ${title}`, summary, ...blocks].join('\n\n'), file))
  }
  return texts
}
