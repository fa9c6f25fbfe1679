import { kafkaBackend } from '../../runtime/cluster/kafka-backend.ts'
import { loadSetup } from '../../runtime/worker/setup.ts'
import { serve } from '../serve.ts'

export async function worker(file: string | undefined): Promise<void> {
  const setup = await loadSetup(file, process.env)
  await serve(setup, { backend: (kafka, log) => kafkaBackend(kafka, setup, log) })
}
