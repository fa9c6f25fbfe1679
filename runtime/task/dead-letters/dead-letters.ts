import { faultKind, messageOf, RetriableError, type Logger, type Provenance } from '../../../sdk/index.ts'
import type { Connector } from '../../config/connector.ts'
import { createKafkaClient, type KafkaClient, type OutgoingRecord } from '../../kafka/index.ts'
import type { BadRecord } from '../bad-record.ts'
import { createErrorTopic } from './create-topic.ts'
import { OriginalRecords } from './original-records.ts'
import { DeadLetterOutage } from '../faults.ts'
import { Pacer } from '../pacer.ts'
import { describeRecord, partitionKey } from '../partition-key.ts'

/** G6: how many original records are in memory at once. */
const LETTERS_AT_ONCE = 200
/** A reason must not make a letter too large for its topic. */
const MAX_REASON_LENGTH = 4000
const MAX_REMEMBERED = 50_000

interface Letter extends Pick<Provenance, 'origin' | 'offset'> {
  readonly cause: BadRecord
  /** Its place in its source transaction, from 0. */
  readonly index: number
  /** How many letters that transaction has. */
  readonly size: number
}

async function* lettersFor(records: readonly BadRecord[]): AsyncGenerator<Letter> {
  const pacer = new Pacer()
  for (const cause of records) {
    const pieces = (): Iterable<readonly Pick<Provenance, 'origin' | 'offset'>[]> =>
      cause.transaction && cause.unit ? cause.unit.pieces() : [[cause]]
    let [index, size] = [0, 0]
    for (const piece of pieces()) {
      size += piece.length
      if (pacer.isDueAfter(piece.length)) await pacer.rest()
    }
    for (const piece of pieces()) {
      for (const { origin, offset } of piece) yield { origin, offset, cause, index: index++, size }
      if (pacer.isDueAfter(piece.length)) await pacer.rest()
    }
  }
}

const keyOf = ({ origin, offset }: Letter): string => `${partitionKey(origin)}:${offset}`

/** One task's way to the dead-letter topic. */
export class DeadLetters {
  readonly #topic: string
  readonly #connector: Connector
  readonly #taskId: number
  readonly #log: Logger
  readonly #hideSecrets: (text: string) => string
  readonly #originals: OriginalRecords
  readonly #producer: KafkaClient
  /** Recently sent, so that a write that is tried again through an outage does not send them each time. */
  readonly #sent = new Set<string>()
  #isCreated = false

  constructor(
    topic: string,
    connector: Connector,
    taskId: number,
    source: KafkaClient,
    log: Logger,
    hideSecrets: (text: string) => string,
  ) {
    this.#hideSecrets = hideSecrets
    this.#topic = topic
    this.#connector = connector
    this.#taskId = taskId
    this.#log = log
    this.#originals = new OriginalRecords(source, connector.consumer['isolation.level'])
    const clientId = `connector-dlq-producer-${connector.name}-${taskId}`
    this.#producer = createKafkaClient({ 'client.id': clientId, ...connector.clients.producer }, log)
  }

  async createTopic(signal: AbortSignal): Promise<void> {
    if (!this.#isCreated) await createErrorTopic(this.#connector, { name: this.#topic }, this.#log, signal)
    this.#isCreated = true
  }

  /** Resolves when Kafka has acknowledged every record, and every other record of their source transactions. */
  async send(records: readonly BadRecord[], signal: AbortSignal, onSent: (count: number) => void): Promise<void> {
    let letters: Letter[] = []
    const flush = async (): Promise<void> => {
      await this.#produce(letters, signal).catch((error: unknown) => {
        const isOutage = !signal.aborted && faultKind(error) === 'retriable'
        throw isOutage ? new DeadLetterOutage(messageOf(error), { cause: error }) : error
      })
      if (this.#sent.size > MAX_REMEMBERED) this.#sent.clear()
      for (const letter of letters) this.#sent.add(keyOf(letter))
      onSent(letters.length)
      letters = []
    }
    for await (const letter of lettersFor(records)) {
      if (!this.#sent.has(keyOf(letter)) && letters.push(letter) === LETTERS_AT_ONCE) await flush()
    }
    if (letters.length > 0) await flush()
  }

  close(): void {
    this.#producer.close()
  }

  async #produce(letters: readonly Letter[], signal: AbortSignal): Promise<void> {
    const originals = await this.#originals.fetch(letters, signal)
    const records = originals.map(({ key, value, headers, timestamp }, index): OutgoingRecord => {
      const context = this.#contextHeaders(letters[index] as Letter)
      return { topic: this.#topic, key, value, timestamp, headers: [...headers, ...context] }
    })
    try {
      await this.#producer.produce(records, signal)
    } catch (error) {
      if (signal.aborted) throw error
      const [{ origin, offset }] = letters as [Letter]
      const message = `The dead-letter topic ${this.#topic} does not take the record at ${describeRecord(origin, offset)}`
      this.#isCreated = false
      if (faultKind(error) === 'retriable')
        throw new RetriableError(`${message}: ${messageOf(error)}`, { cause: error })
      throw Object.assign(error as Error, { message: `${message}: ${messageOf(error)}` })
    }
  }

  #contextHeaders({ origin, offset, cause, index, size }: Letter): { key: string; value: Buffer }[] {
    if (!this.#connector.errors['errors.deadletterqueue.context.headers.enable']) return []
    const { stage, plugin, fault } = cause.failure
    const isCause = origin === cause.origin && offset === cause.offset
    const bystander = `Its source transaction failed at ${describeRecord(cause.origin, cause.offset)}: `
    const headers = {
      '__connect.errors.topic': origin.topic,
      '__connect.errors.partition': origin.partition,
      '__connect.errors.offset': offset,
      '__connect.errors.connector.name': this.#connector.name,
      '__connect.errors.task.id': this.#taskId,
      '__connect.errors.stage': stage,
      '__connect.errors.class.name': plugin,
      '__connect.errors.exception.class.name': fault.name,
      '__connect.errors.exception.message': ((isCause ? '' : bystander) + this.#hideSecrets(fault.message)).slice(
        0,
        MAX_REASON_LENGTH,
      ),
      '__connect.errors.exception.stacktrace': this.#hideSecrets(fault.trace).slice(0, MAX_REASON_LENGTH),
      ...(cause.transaction && {
        '__penstock.errors.format': 1,
        '__penstock.errors.transaction.id': cause.transaction.id,
        '__penstock.errors.transaction.index': index,
        '__penstock.errors.transaction.size': size,
      }),
    }
    return Object.entries(headers).map(([key, value]) => ({ key, value: Buffer.from(String(value)) }))
  }
}
