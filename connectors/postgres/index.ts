import { defineSink, indexedEncoder, type SinkDefinition } from '../../sdk/index.ts'
import type { Answer, Question } from './ddl/instructions.ts'
import { describe, rowOf } from './describe.ts'
import { confluent } from './dialects/confluent.ts'
import { debezium } from './dialects/debezium.ts'
import { native } from './dialects/native.ts'
import type { Dialect } from './dialects/shared.ts'
import type { Plan, Shape, Target } from './target.ts'

/** Each half is loaded where it runs: the encoder in the threads, and the driver on the main thread alone. */
function sinkFor<Config>(dialect: Dialect<Config>): SinkDefinition<Config> {
  return defineSink<Config, Target, Question, Answer>({
    name: dialect.name,
    aliases: dialect.aliases ?? [],
    doc: dialect.doc,
    impliedKeys: (given) => dialect.impliedKeys?.(given) ?? {},
    standsInForJava: dialect.standsInForJava,
    config: dialect.config,
    copiesTables: (config, raw) => dialect.options(config, raw).isReplica,
    retryPolicy: (config) => dialect.retryPolicy(config),
    describe,
    rowOf,
    async encoder(config, ask, context) {
      const options = dialect.options(config, context.rawConfig)
      if (options.mirror) {
        const { mirrorEncoder } = await import('./ddl/encoder.ts')
        return indexedEncoder(mirrorEncoder(options, options.mirror.prefix, ask, context))
      }
      const plan = ask as (shape: Shape) => Plan
      if (context.transactionFormat === 'fabric' && !options.outbox) {
        return indexedEncoder((await import('./encode/fabric.ts')).fabricEncoder(options, plan))
      }
      return options.outbox
        ? (await import('./outbox/encoder.ts')).eventEncoder(options.outbox)
        : indexedEncoder((await import('./encode/encoder.ts')).rowEncoder(options, plan, context))
    },
    async open(config, context) {
      const { openSink } = await import('./sink.ts')
      return openSink(dialect.options(config, context.rawConfig), context)
    },
  })
}

export default [sinkFor(native), sinkFor(debezium), sinkFor(confluent)]
