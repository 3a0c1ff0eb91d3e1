// BullMQ parses and rewrites a job's data, which rounds large numbers. These leave the data as it is.
import { Job, type JobJson, Queue, Worker } from "bullmq";

/** A job as a `VerbatimWorker` hands it over. */
export type JobWithJson = Job & { readonly json: string; readonly hasScheduler?: boolean };

class JobFromJson extends Job {
  override asJSON(): JobJson {
    return { ...super.asJSON(), data: this.data };
  }
}

/** The data given for each job is JSON text. */
export class VerbatimQueue extends Queue {
  protected override get Job(): typeof Job {
    return JobFromJson as typeof Job;
  }
}

export class VerbatimWorker extends Worker {
  /** When Redis last answered a request for a job, with one or with none. */
  answeredAt = performance.now();

  protected override createJob(stored: JobJson, jobId: string): JobWithJson {
    return Object.assign(super.createJob(stored, jobId), { json: stored.data || "{}" });
  }

  /** BullMQ 6 would add the next run of an older version's repeatable job without its data, or fail. */
  protected override async nextJobFromJobData(stored?: JobJson, jobId?: string, token?: string): Promise<Job> {
    this.answeredAt = performance.now();
    if (!stored?.repeatJobKey) return super.nextJobFromJobData(stored, jobId, token);
    const { repeatJobKey, ...unrepeated } = stored;
    const hasScheduler = await (await this.jobScheduler).isJobScheduler(repeatJobKey);
    const job = await super.nextJobFromJobData(hasScheduler ? stored : unrepeated, jobId, token);
    return job && Object.assign(job, { repeatJobKey, hasScheduler });
  }
}
