import { checkConfig } from '../../runtime/checks/check-config.ts'
import { pluginKindAt } from '../../runtime/checks/typos.ts'
import type { InspectedKey } from '../../runtime/config/inspection.ts'
import type { PluginRegistry } from '../../runtime/plugins/registry.ts'
import { asConfig } from '../../runtime/worker/documents.ts'
import type { ConfigCheck, Declared } from '../config-check.ts'
import type { RouteGroup } from '../context.ts'
import { bodyOf, queryFlag } from '../requests.ts'
import { described, flag, givenConfig, listOf, masking, object, oneOfWords, orNull, text } from '../schemas.ts'
import { Views } from '../views.ts'
import { defaultText } from './plugins.ts'

const finding = object({ level: oneOfWords('error', 'warning', 'ok'), message: text }, { key: text })
const declared = object({
  key: text,
  type: text,
  required: flag,
  default_value: orNull(text),
  importance: text,
  documentation: text,
  group: text,
  choices: listOf(text),
  is_prefix: flag,
})
const checking = described(
  'What `penstock validate` finds in a config; with `connect`, against its topics and its target too',
  { 200: object({ accepted: flag, findings: listOf(finding), settings: listOf(declared) }) },
  { body: givenConfig, query: { connect: flag, ...masking } },
)

function declaration({ key, setting, group }: InspectedKey, plugins: PluginRegistry): Declared[] {
  if (setting === null) return []
  const { type, defaultValue, importance, doc: documentation, isPrefix = false } = setting
  const kind = pluginKindAt(key)
  const choices = kind ? plugins.ofKind(kind).map(({ definition }) => definition.name) : (setting.choices ?? [])
  const fallback = { required: defaultValue === undefined, default_value: isPrefix ? null : defaultText(setting) }
  return [{ key, type, ...fallback, importance, documentation, group, choices, is_prefix: isPrefix }]
}

export const checkRoutes: RouteGroup = (app, context) => {
  const { worker } = context
  const views = new Views(context)
  app.post('/check', checking, async (request): Promise<ConfigCheck> => {
    const given = asConfig(bodyOf(request))
    const config = views.unmasked(given, given.name, request)
    const options = { connects: queryFlag(request, 'connect'), log: worker.logging.logger('penstock.check') }
    const { verdict, written, tried } = await checkConfig(config, worker, options)
    return {
      accepted: verdict.problems.length === 0,
      findings: [...written, ...tried].map((one) => ({ ...one, message: worker.secrets.hide(one.message) })),
      settings: verdict.keys.flatMap((key) => declaration(key, worker.environment.plugins)),
    }
  })
}
