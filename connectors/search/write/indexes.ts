import { FatalError, RetriableError, type Logger, type Struct } from '../../../sdk/index.ts'
import { TIMESTAMP } from '../encode/stream-source.ts'
import { isNotFound, type Api } from '../http/api.ts'
import { describeRefusal, judge, type Refusal } from '../http/faults.ts'
import { pathOf } from '../names.ts'
import type { Destination, Options } from '../options.ts'
import type { DocumentTarget, Properties } from '../target.ts'

export interface Mapping {
  readonly properties?: Properties
  readonly dynamic?: string
  readonly _meta?: Struct
}

const TEMPLATE_PRIORITY = 200

const isDenied = ({ status, error }: Refusal): boolean => status === 403 && error.type !== 'cluster_block_exception'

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

/** Creates indexes and data streams, and maps the fields of each new schema before its first document. */
export class Indexes {
  readonly #ready = new WeakSet<DocumentTarget>()
  readonly #options: Options
  readonly #log: Logger

  constructor(options: Options, log: Logger) {
    this.#options = options
    this.#log = log
  }

  isReady(target: DocumentTarget): boolean {
    return this.#ready.has(target)
  }

  async prepare(api: Api, target: DocumentTarget): Promise<void> {
    const { destination, properties } = target
    const path = pathOf(destination.name, '_mapping')
    const probe = await api.attempt('GET', `${path}?filter_path=none`, undefined, (r) => isNotFound(r) || isDenied(r))
    if (probe.refusal?.status === 403) {
      this.#log.warn(`Not allowed to see the mapping of ${destination.name}, so it is left to the server`)
    } else {
      if (probe.refusal) await this.#create(api, destination)
      if (properties) await this.#map(api, destination, properties)
    }
    this.#ready.add(target)
  }

  /** It is created empty, so that the user's index templates have the first word. */
  async #create(api: Api, { name, isDataStream, mustExist }: Destination): Promise<void> {
    if (mustExist) throw new FatalError(`${name} does not exist`, { hint: 'Create it, or map the topic to another.' })
    if (!isDataStream) {
      await api.attempt('PUT', pathOf(name), undefined, existsAlready)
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
