import type { ConfigDefinition } from './config/definition.ts'
import type { SchemaAndValue, SinkRecord, Header } from './record.ts'

/** What every kind of plugin declares. A plugin module's default export is one definition, or a list of them. */
export interface PluginTraits<Config> {
  /** What users put in a config. A dotted name also answers to its last part, unless that is ambiguous. */
  readonly name: string
  readonly aliases?: readonly string[]
  /** Defaults to the version of the package that holds the plugin. */
  readonly version?: string
  readonly doc?: string
  readonly config: ConfigDefinition<Config>
}

/** Gives the changed record, the same record, or `null` to drop it. Whatever it throws makes a bad record. */
export type Transform = (record: SinkRecord) => SinkRecord | null

export interface TransformDefinition<Config = unknown> extends PluginTraits<Config> {
  readonly kind: 'transform'
  /** Called in each thread, and at validation, where throwing refuses the config. Any thread may get any record. */
  create(config: Config): Transform | Promise<Transform>
}

export type Predicate = (record: SinkRecord) => boolean

export interface PredicateDefinition<Config = unknown> extends PluginTraits<Config> {
  readonly kind: 'predicate'
  /** Called in each thread, and at validation, where throwing refuses the config. */
  create(config: Config): Predicate | Promise<Predicate>
}

export type ConverterRole = 'key' | 'value' | 'header'

/**
 * Turns bytes into a value. The memory behind `bytes` is reused once the record is through, so a value may point into
 * it but a cache must copy. Return a promise only when you have to wait, as for a new schema. A `RetriableError` is an
 * outage; anything else that is thrown makes a bad record.
 *
 * @param headers The record's headers; empty for a header converter, which must not return a promise.
 */
export type Converter = (
  bytes: Buffer | null,
  topic: string,
  headers: readonly Header[],
) => SchemaAndValue | Promise<SchemaAndValue>

export interface ConverterDefinition<Config = unknown> extends PluginTraits<Config> {
  readonly kind: 'converter'
  /** What it can be used for. Defaults to keys and values. */
  readonly roles?: readonly ConverterRole[]
  /** Called in each thread, and at validation, where throwing refuses the config. It must not wait on the network. */
  create(config: Config, role: ConverterRole): Converter | Promise<Converter>
}

/** A plugin that extends one sink and means nothing to the runtime, such as a publisher for the topic-tree sink. */
export interface ExtensionDefinition<Config = unknown, Instance = unknown> extends PluginTraits<Config> {
  readonly kind: 'extension'
  /** The name of the extension point, which the sink documents. */
  readonly extends: string
  create(config: Config): Instance | Promise<Instance>
}

/**
 * Looks up a `${name:path:key}` placeholder; `path` is empty if it has none. `undefined` leaves the placeholder as it
 * is written, and throwing refuses the config that holds it. What it gives is kept out of logs and answers.
 */
export type ConfigProvider = (path: string, key: string) => string | undefined | Promise<string | undefined>

export interface ConfigProviderContext {
  /** The worker's environment. */
  readonly variables: Readonly<Record<string, string | undefined>>
  /** Reads a small file, however an editor saved it. */
  readonly readText: (path: string) => Promise<string>
  /** Reads a file in Java's properties format. */
  readonly readProperties: (path: string) => Promise<Readonly<Record<string, string>>>
}

export interface ConfigProviderDefinition<Config = unknown> extends PluginTraits<Config> {
  readonly kind: 'config-provider'
  /** Called in the main thread when a placeholder first needs it, with the keys under `config.providers.NAME.param.`. */
  create(config: Config, context: ConfigProviderContext): ConfigProvider | Promise<ConfigProvider>
}

export function defineConfigProvider<Config>(
  definition: Omit<ConfigProviderDefinition<Config>, 'kind'>,
): ConfigProviderDefinition<Config> {
  return { ...definition, kind: 'config-provider' }
}

export function defineTransform<Config>(
  definition: Omit<TransformDefinition<Config>, 'kind'>,
): TransformDefinition<Config> {
  return { ...definition, kind: 'transform' }
}

export function definePredicate<Config>(
  definition: Omit<PredicateDefinition<Config>, 'kind'>,
): PredicateDefinition<Config> {
  return { ...definition, kind: 'predicate' }
}

export function defineConverter<Config>(
  definition: Omit<ConverterDefinition<Config>, 'kind'>,
): ConverterDefinition<Config> {
  return { ...definition, kind: 'converter' }
}
