import { keysUnder, type ConverterRole, type RawConfig } from '../../sdk/index.ts'
import type { PluginUse } from '../pipeline/plugin-use.ts'
import type { StagesSpec, TransformSpec } from '../pipeline/stages.ts'
import type { Plugin } from '../plugins/registry.ts'
import { contained } from '../task/containment.ts'
import { cloudConfig, cloudConverters } from './cloud-keys.ts'
import { predicateUseConfig, stageConfig, transformUseConfig } from './common-keys.ts'
import type { Environment } from './environment.ts'
import type { Inspection } from './inspection.ts'

const DEFAULT_CONVERTERS: Record<ConverterRole, string> = {
  key: 'org.apache.kafka.connect.json.JsonConverter',
  value: 'org.apache.kafka.connect.json.JsonConverter',
  header: 'org.apache.kafka.connect.storage.SimpleHeaderConverter',
}

/** Fabric, Maxwell and Canal write plain JSON under a text key, whatever the worker's converters expect. */
const PLAIN_JSON_CONVERTERS: RawConfig = {
  'key.converter': 'org.apache.kafka.connect.storage.StringConverter',
  'value.converter': DEFAULT_CONVERTERS.value,
  'value.converter.schemas.enable': 'false',
}

/** Where Java's defaults would change or lose a value, these take their place under our own sinks. */
const EXACT_DEFAULTS = Object.entries({
  'replace.null.with.default': 'false',
  'exact.times': 'true',
  'drop.truncates': 'false',
  'clear.lost.fields': 'true',
})

type StageKind = 'converter' | 'transform' | 'predicate'

const CREATE_TIMEOUT_MS = 20_000

/** A user's plugin may never answer, or throw later from a timer. By then the trial is over, and nobody need hear. */
function guarded(create: () => unknown): Promise<unknown> {
  let timer: NodeJS.Timeout | undefined
  return new Promise((resolve, reject) => {
    timer = setTimeout(reject, CREATE_TIMEOUT_MS, new Error(`create() did not answer in ${CREATE_TIMEOUT_MS} ms`))
    Promise.resolve(contained(reject, create)).then(resolve, reject)
  }).finally(() => clearTimeout(timer))
}

/** Reads the converter, transform and predicate keys of one config. */
class StageReader {
  readonly #raw: RawConfig
  readonly #environment: Environment
  readonly #inspection: Inspection
  readonly #javaDefaults: boolean

  constructor(raw: RawConfig, environment: Environment, inspection: Inspection, javaDefaults: boolean) {
    this.#raw = raw
    this.#environment = environment
    this.#inspection = inspection
    this.#javaDefaults = javaDefaults
  }

  /** As in Connect, the connector's own sub-keys count only if it also names the converter. */
  async converter(role: ConverterRole): Promise<PluginUse | undefined> {
    const key = `${role}.converter`
    const source = this.#raw[key]?.trim() ? this.#raw : this.#environment.properties
    const named = source[key]?.trim() ?? ''
    const plugin = this.#find('converter', key, named === '' ? DEFAULT_CONVERTERS[role] : named)
    if (!plugin) return undefined
    if (!(plugin.definition.roles ?? ['key', 'value']).includes(role)) {
      this.#inspection.refuse(key, `Invalid value ${named} for configuration ${key}: It cannot convert ${role}s.`)
      return undefined
    }
    const place = { group: `${role.charAt(0).toUpperCase()}${role.slice(1)} converter`, prefix: `${key}.`, ownKey: key }
    return this.#tryOut(plugin, keysUnder(source, place.prefix), place, (config) =>
      plugin.definition.create(config, role),
    )
  }

  async predicate(alias: string): Promise<PluginUse | undefined> {
    const place = { group: `Predicates: ${alias}`, prefix: `predicates.${alias}.`, ownKey: `predicates.${alias}.type` }
    const raw = keysUnder(this.#raw, place.prefix)
    const use = this.#inspection.read(predicateUseConfig, raw, place)
    const plugin = use && this.#find('predicate', place.ownKey, use.type)
    return plugin && this.#tryOut(plugin, raw, place, (config) => plugin.definition.create(config))
  }

  async transform(
    alias: string,
    predicates: ReadonlyMap<string, PluginUse | undefined>,
  ): Promise<TransformSpec | undefined> {
    const place = { group: `Transforms: ${alias}`, prefix: `transforms.${alias}.`, ownKey: `transforms.${alias}.type` }
    const raw = keysUnder(this.#raw, place.prefix)
    const use = this.#inspection.read(transformUseConfig, raw, place)
    if (!use) return undefined
    if (use.predicate === null && Object.hasOwn(raw, 'negate')) {
      const key = `${place.prefix}negate`
      this.#inspection.refuse(key, `${key} is set, but ${place.prefix}predicate is not.`)
    }
    if (use.predicate !== null && !predicates.has(use.predicate)) {
      const key = `${place.prefix}predicate`
      this.#inspection.refuse(
        key,
        `Invalid value ${use.predicate} for configuration ${key}: It is not in "predicates".`,
      )
    }
    const plugin = this.#find('transform', place.ownKey, use.type)
    const transform = plugin && (await this.#tryOut(plugin, raw, place, (config) => plugin.definition.create(config)))
    const predicate = use.predicate === null ? undefined : predicates.get(use.predicate)
    return transform && { transform, predicate: predicate ?? null, negate: use.negate }
  }

  #find<Kind extends StageKind>(kind: Kind, key: string, name: string): Plugin<Kind> | undefined {
    const plugin = this.#environment.plugins.find(kind, name)
    if (!plugin) {
      this.#inspection.refuse(key, `Invalid value ${name} for configuration ${key}: Class ${name} could not be found.`)
    }
    return plugin
  }

  /** Creates the plugin once and throws it away, so that what it would refuse in a thread is refused at validation. */
  async #tryOut(
    { definition, moduleUrl, builtIn }: Plugin<StageKind>,
    given: RawConfig,
    place: { group: string; prefix: string; ownKey: string },
    create: (config: unknown) => unknown,
  ): Promise<PluginUse | undefined> {
    const exact = EXACT_DEFAULTS.filter(([key]) => !this.#javaDefaults && key in definition.config.settings)
    const raw = { ...Object.fromEntries(exact), ...given }
    const config = this.#inspection.read(definition.config, raw, place)
    if (config === undefined) return undefined
    try {
      await (builtIn ? create(config) : guarded(() => create(config)))
      return { moduleUrl, builtIn, name: definition.name, config: raw }
    } catch (error) {
      this.#inspection.refuseFor(error, place.prefix, place.ownKey)
      return undefined
    }
  }
}

/**
 * Gives the stages that a config asks for, or `undefined` if the inspection now holds a problem with them.
 *
 * @param javaDefaults Whether converters and transforms take Java's defaults, such as a schema's default for a null.
 */
export async function inspectStages(
  raw: RawConfig,
  environment: Environment,
  inspection: Inspection,
  javaDefaults: boolean,
): Promise<StagesSpec | undefined> {
  const problemsBefore = inspection.problems.length
  const isPlainJson = ['transaction.format', 'change.format'].some((key) =>
    /^\s*(fabric|maxwell|canal)\s*$/i.test(raw[key] ?? ''),
  )
  const aliases = inspection.read(stageConfig, raw, { group: 'Common' })
  const cloud = inspection.read(cloudConfig, raw, { group: 'Common' })
  const implied = isPlainJson ? PLAIN_JSON_CONVERTERS : cloud && cloudConverters(cloud, raw, environment.properties)
  const reader = new StageReader({ ...implied, ...raw }, environment, inspection, javaDefaults)
  const key = await reader.converter('key')
  const value = await reader.converter('value')
  const header = await reader.converter('header')

  const predicates = new Map<string, PluginUse | undefined>()
  for (const alias of aliases?.predicates ?? []) predicates.set(alias, await reader.predicate(alias))
  const transforms: TransformSpec[] = []
  for (const alias of aliases?.transforms ?? []) {
    const transform = await reader.transform(alias, predicates)
    if (transform) transforms.push(transform)
  }
  const isSound = inspection.problems.length === problemsBefore
  return isSound && key && value && header ? { key, value, header, transforms } : undefined
}
