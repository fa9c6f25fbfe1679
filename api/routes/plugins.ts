import { Refusal } from '../../runtime/cluster/refusal.ts'
import { validate } from '../../runtime/cluster/validation.ts'
import { inspectConnector } from '../../runtime/config/connector.ts'
import type { InspectedKey } from '../../runtime/config/inspection.ts'
import type { Plugin, PluginKind } from '../../runtime/plugins/registry.ts'
import { asConfig, invalid } from '../../runtime/worker/documents.ts'
import { HIDDEN } from '../../runtime/worker/secrets.ts'
import { string, type Setting } from '../../sdk/index.ts'
import type { RouteGroup } from '../context.ts'
import { bodyOf, queryFlag } from '../requests.ts'
import { described, flag, givenConfig, integer, listOf, object, oneOfWords, orNull, text } from '../schemas.ts'

interface OfPlugin {
  Params: { plugin: string }
}

type Key = Pick<InspectedKey, 'key' | 'setting' | 'group'>

const KINDS: readonly PluginKind[] = ['sink', 'transform', 'predicate', 'converter']

const definition = object({
  name: text,
  type: oneOfWords('STRING', 'INT', 'LONG', 'DOUBLE', 'BOOLEAN', 'LIST', 'PASSWORD', 'CLASS'),
  required: flag,
  default_value: orNull(text),
  importance: oneOfWords('HIGH', 'MEDIUM', 'LOW'),
  documentation: text,
  group: text,
  order_in_group: integer,
  width: text,
  display_name: text,
  dependents: listOf(text),
})
const value = object({
  name: text,
  value: orNull(text),
  recommended_values: listOf(text),
  errors: listOf(text),
  visible: flag,
})
const listing = described(
  'The sinks, or with `connectorsOnly=false` every plugin',
  { 200: listOf(object({ class: text, type: text, version: text })) },
  { query: { connectorsOnly: flag } },
)
const validation = described(
  'Check a config, key by key',
  {
    200: object({
      name: text,
      error_count: integer,
      groups: listOf(text),
      configs: listOf(object({ definition, value })),
    }),
  },
  { body: givenConfig },
)

/** Connect's words for what a plugin can be used as. */
function typesOf({ definition: plugin }: Plugin): string[] {
  if (plugin.kind === 'transform') return ['transformation']
  if (plugin.kind === 'extension' || plugin.kind === 'config-provider') return []
  if (plugin.kind !== 'converter') return [plugin.kind]
  const roles = plugin.roles ?? ['key', 'value']
  return [...new Set(roles.map((role) => (role === 'header' ? 'header_converter' : 'converter')))]
}

export function defaultText({ defaultValue, type }: Setting): string | null {
  if (defaultValue === undefined || defaultValue === null) return null
  if (type === 'PASSWORD') return HIDDEN
  return [defaultValue as string | number | boolean | string[]].flat().join(',')
}

/** For a key that is listed only for its errors. Clients read the definition of every entry. */
const UNDECLARED = string({ doc: '', default: null, importance: 'LOW' })

function definitionsOf(keys: readonly Key[]): object[] {
  const counts = new Map<string, number>()
  return keys.map(({ key, setting: declared, group }) => {
    const setting = declared === null || declared.isPrefix ? UNDECLARED : declared
    counts.set(group, (counts.get(group) ?? 0) + 1)
    return {
      name: key,
      type: setting.type,
      required: setting.defaultValue === undefined,
      default_value: defaultText(setting),
      importance: setting.importance,
      documentation: setting.doc,
      group,
      order_in_group: counts.get(group),
      width: 'MEDIUM',
      display_name: key,
      dependents: [],
    }
  })
}

function valueOf({ key, setting, value: given, errors }: InspectedKey): object {
  const shown = given !== undefined && setting?.type === 'PASSWORD' ? HIDDEN : given
  const fallback = setting && !setting.isPrefix ? defaultText(setting) : null
  return { name: key, value: shown ?? fallback, recommended_values: setting?.choices ?? [], errors, visible: true }
}

export const pluginRoutes: RouteGroup = (app, { worker }) => {
  const { environment } = worker
  const { plugins } = environment

  app.get('/connector-plugins', listing, (request) =>
    (queryFlag(request, 'connectorsOnly', true) ? plugins.ofKind('sink') : plugins.all()).flatMap((plugin: Plugin) =>
      typesOf(plugin).map((type) => ({ class: plugin.definition.name, type, version: plugin.version })),
    ),
  )

  const settings = described("A plugin's settings", { 200: listOf(definition) })
  app.get<OfPlugin>('/connector-plugins/:plugin/config', settings, async ({ params }) => {
    const plugin = KINDS.map((kind) => plugins.find(kind, params.plugin)).find(Boolean)?.definition
    if (plugin === undefined) throw new Refusal('missing', `Unknown plugin ${params.plugin}.`)
    const keys =
      plugin.kind === 'sink'
        ? (await inspectConnector({ 'connector.class': plugin.name }, environment)).keys
        : Object.entries(plugin.config.settings).map(([key, setting]) => ({ key, setting, group: 'Common' }))
    // A prefix stands for a family of keys, and is not one that a form could offer.
    return definitionsOf(keys.filter(({ setting }) => setting && !setting.isPrefix && !setting.isForeign))
  })

  app.put<OfPlugin>('/connector-plugins/:plugin/config/validate', validation, async (request) => {
    const config = asConfig(bodyOf(request))
    const { keys: all, problems, sink } = await validate(config, worker)
    if (sink === undefined) {
      throw invalid(problems.flatMap(({ key, message }) => (key === 'connector.class' ? message : [])).join('\n'))
    }
    if (!plugins.named('sink', request.params.plugin).includes(sink)) {
      const { name } = sink.definition
      throw invalid(`Included connector type ${name} does not match request type ${request.params.plugin}`)
    }
    const keys = all.filter(({ setting, errors }) => !setting?.isPrefix || errors.length > 0)
    const definitions = definitionsOf(keys)
    return {
      name: sink.definition.name,
      error_count: problems.length,
      groups: [...new Set(keys.map(({ group }) => group))],
      configs: keys.map((key, index) => ({ definition: definitions[index], value: valueOf(key) })),
    }
  })
}
