import { kafkaBackend } from '../../runtime/cluster/kafka-backend.ts'
import { serve } from '../serve.ts'
import { readWorkerFile } from '../worker-file.ts'

export async function worker(file: string | undefined): Promise<void> {
  const setup = await readWorkerFile(file, process.env)
  await serve(setup, { backend: (kafka, log) => kafkaBackend(kafka, setup, log) })
}
