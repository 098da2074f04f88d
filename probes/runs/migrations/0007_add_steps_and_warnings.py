import django.db.models.functions.text
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('environments', '0003_keep_cached_tokens'),
        ('runs', '0006_keep_token_requests'),
    ]

    operations = [
        migrations.AddField(
            model_name='incident',
            name='failed_steps',
            field=models.CharField(blank=True, max_length=40),
        ),
        migrations.AddField(
            model_name='probe',
            name='warnings',
            field=models.TextField(blank=True),
        ),
        migrations.AddIndex(
            model_name='probe',
            index=models.Index(fields=['kind', 'id'], name='runs_probe_kind_b19912_idx'),
        ),
        migrations.AddIndex(
            model_name='probe',
            index=models.Index(fields=['started_at', 'id'], name='runs_probe_started_a5c3f0_idx'),
        ),
        migrations.AddIndex(
            model_name='probe',
            index=models.Index(django.db.models.functions.text.Lower('user'), models.F('id'), name='probes_by_user'),
        ),
        migrations.AddIndex(
            model_name='probe',
            index=models.Index(condition=models.Q(('warnings', ''), _negated=True), fields=['id', 'warnings'], name='probes_with_warnings'),
        ),
    ]
