import { FatalError, RetriableError, type Logger, type Struct } from '../../../sdk/index.ts'
import { TIMESTAMP } from '../encode/stream-source.ts'
import { isNotFound, type Api } from '../http/api.ts'
import { describeRefusal, isDenied, judge, type Refusal } from '../http/faults.ts'
import { pathOf } from '../names.ts'
import type { Destination, Options } from '../options.ts'
import type { DocumentTarget, Properties } from '../target.ts'
import { readFacts, requireUnmoved, type IndexFacts } from './index-facts.ts'

export interface Mapping {
  readonly properties?: Properties
  readonly dynamic?: string
  readonly _meta?: Struct
}

const TEMPLATE_PRIORITY = 200
const MOST_SHAPES = 1000

/** What an index with the sink's own notes is created with. */
export const HIDDEN_INDEX = {
  settings: { hidden: true, number_of_shards: 1, auto_expand_replicas: '0-1' },
  mappings: { enabled: false },
}

const WHOLE_NUMBERS = new Set(['byte', 'short', 'integer', 'long', 'unsigned_long'])

const lacksRoute = ({ status, error }: Refusal): boolean =>
  status === 405 || error.reason?.startsWith('no handler found') === true

export const existsAlready = ({ error }: Refusal): boolean => error.type === 'resource_already_exists_exception'

/** One for each index behind the name. `undefined` if there is no such name. */
export async function getMappings(api: Api, name: string): Promise<Mapping[] | undefined> {
  type Answer = Record<string, { mappings: Mapping }>
  const { answer } = await api.attempt<Answer>('GET', pathOf(name, '_mapping'), undefined, isNotFound)
  return answer && Object.values(answer).map((index) => index.mappings)
}

/** The fields of `wanted` that `present` lacks, at any depth. A field that is there keeps its mapping. */
export function lackingProperties(wanted: Properties, present: Properties = {}): Properties {
  const entries = Object.entries(wanted).flatMap(([name, mapping]): [string, Properties[string]][] => {
    const existing = Object.hasOwn(present, name) ? present[name] : undefined
    if (!existing) return [[name, mapping]]
    if (!mapping.properties || !existing.properties || existing.dynamic !== undefined) return []
    const properties = lackingProperties(mapping.properties, existing.properties)
    return Object.keys(properties).length > 0
      ? [[name, { ...(existing.type && { type: existing.type }), properties }]]
      : []
  })
  return Object.fromEntries(entries)
}

/** The fields for whole numbers that would cut off the fractions that are `wanted`, each set to refuse them instead. */
function cuttingProperties(wanted: Properties, present: Properties = {}): Properties {
  const entries = Object.entries(present).flatMap(([name, mapping]): [string, Properties[string]][] => {
    const own = Object.hasOwn(wanted, name) ? wanted[name] : undefined
    const properties = cuttingProperties(own?.properties ?? {}, mapping.properties)
    if (Object.keys(properties).length > 0) return [[name, { ...(mapping.type && { type: mapping.type }), properties }]]
    const hasFractions = own?.type === 'float' || own?.type === 'double'
    const cuts = hasFractions && WHOLE_NUMBERS.has(mapping.type ?? '') && mapping.coerce === undefined
    return cuts ? [[name, { ...mapping, coerce: false }]] : []
  })
  return Object.fromEntries(entries)
}

/** Creates indexes and data streams, and maps the fields of each new schema before its first document. */
export class Indexes {
  readonly #ready = new WeakSet<DocumentTarget>()
  readonly #prepared = new Set<string>()
  readonly #facts = new Map<string, IndexFacts>()
  readonly #beforeCreating: (name: string) => Promise<void>
  readonly #options: Options
  readonly #log: Logger

  constructor(options: Options, log: Logger, beforeCreating: (name: string) => Promise<void>) {
    this.#beforeCreating = beforeCreating
    this.#options = options
    this.#log = log
  }

  isReady(target: DocumentTarget): boolean {
    return this.#ready.has(target)
  }

  /** Known for a prepared index in which later records find the documents of earlier ones. */
  factsOf(name: string): IndexFacts | undefined {
    return this.#facts.get(name)
  }

  async prepare(api: Api, target: DocumentTarget): Promise<void> {
    const { destination, properties, step } = target
    const { java, isLog, bulk } = this.#options
    // Many targets differ in their step alone.
    const shape = JSON.stringify([destination.name, properties])
    if (this.#prepared.size >= MOST_SHAPES) this.#prepared.clear()
    if (!this.#prepared.has(shape)) await this.#setUp(api, target)
    this.#prepared.add(shape)
    if (!java && !isLog) {
      const facts = this.#facts.get(destination.name) ?? (await readFacts(api, destination.name, bulk.pipeline ?? null))
      this.#facts.set(destination.name, facts)
      if (step.table || step.action === 'delete') requireUnmoved(facts, destination.name)
    }
    this.#ready.add(target)
  }

  async #setUp(api: Api, { destination, properties }: DocumentTarget): Promise<void> {
    const path = pathOf(destination.name, '_mapping')
    const probe = await api.attempt('GET', `${path}?filter_path=none`, undefined, (r) => isNotFound(r) || isDenied(r))
    if (probe.refusal?.status === 403) {
      this.#log.warn(`Not allowed to see the mapping of ${destination.name}, so it is left to the server`)
    } else {
      if (probe.refusal) await this.#create(api, destination, properties !== null)
      if (properties) await this.#map(api, destination, properties)
    }
  }

  /** It is created empty, so that the user's index templates have the first word. */
  async #create(api: Api, { name, isDataStream, mustExist }: Destination, hasSchema: boolean): Promise<void> {
    if (mustExist) throw new FatalError(`${name} does not exist`, { hint: 'Create it, or map the topic to another.' })
    if (!isDataStream) {
      await this.#beforeCreating(name)
      // The server maps a field by its first value, and would cut the fractions off those that follow a whole number.
      const body = hasSchema || this.#options.java ? undefined : { settings: { 'index.mapping.coerce': false } }
      await api.attempt('PUT', pathOf(name), body, existsAlready)
      return
    }
    if (this.#options.dataStreams.createsTemplate) {
      const simulation = `/_index_template/_simulate_index${pathOf(name)}`
      const { answer } = await api.attempt<{ template?: object }>('POST', simulation, undefined, isDenied)
      const template = { index_patterns: [name], data_stream: {}, priority: TEMPLATE_PRIORITY }
      if (answer && !answer.template) await api.call('PUT', `/_index_template${pathOf(name)}`, template)
    }
    // A server without this route makes the stream at its first document.
    await api.attempt('PUT', `/_data_stream${pathOf(name)}`, undefined, (r) => existsAlready(r) || lacksRoute(r))
  }

  async #map(api: Api, { name, isDataStream }: Destination, wanted: Properties): Promise<void> {
    const mappings = await getMappings(api, name)
    if (!mappings && isDataStream) return
    if (!mappings) throw new RetriableError(`${name} was removed while it was being set up`)
    const cutting = this.#options.java ? [] : mappings.map((mapping) => cuttingProperties(wanted, mapping.properties))
    const strict = cutting.find((some) => Object.keys(some).length > 0)
    if (strict) await api.call('PUT', pathOf(name, '_mapping'), { properties: strict })
    // Whoever turned dynamic mapping off wants no other fields, and the Java sinks map only an index that has none.
    const isClosed = ({ dynamic, properties = {} }: Mapping): boolean =>
      (dynamic ?? 'true') !== 'true' ||
      (this.#options.java !== null && Object.keys(properties).some((field) => !isDataStream || field !== TIMESTAMP))
    if (mappings.some(isClosed)) return
    const properties = mappings.reduce((left, mapping) => lackingProperties(left, mapping.properties), wanted)
    if (Object.keys(properties).length === 0) return

    const isRefusedForGood = (refusal: Refusal): boolean => isDenied(refusal) || judge(refusal) === 'bad-request'
    const put = (some: Properties): Promise<{ refusal?: Refusal }> =>
      api.attempt('PUT', pathOf(name, '_mapping'), { properties: some }, isRefusedForGood)
    if (!(await put(properties)).refusal) return
    // One field that cannot be mapped must not cost the others their types.
    for (const [field, mapping] of Object.entries(properties)) {
      const { refusal } = await put({ [field]: mapping })
      if (refusal) this.#log.warn(`The field ${field} of ${name} is left to the server: ${describeRefusal(refusal)}`)
    }
  }
}
