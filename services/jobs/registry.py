"""The MapReduce jobs that a Kafka worker can run, by name."""

from timbrel.concept.pmcd import PMCD
from timbrel.cooccur.poco import POCO_AIM
from timbrel.feature.job import ANALYSE, IDENTIFY
from timbrel.training.tasks import CALIBRATE, FIT_CONCEPTS, TRY_SETTINGS

MAPREDUCE_JOBS = {
    job.name: job
    for job in (IDENTIFY, ANALYSE, PMCD, POCO_AIM, TRY_SETTINGS, FIT_CONCEPTS, CALIBRATE)
}
