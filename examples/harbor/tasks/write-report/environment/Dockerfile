FROM python:3.12-slim
RUN groupadd sales && useradd --create-home --groups sales analyst \
    && printf '12\n30\n' >/var/sales.txt && chgrp sales /var/sales.txt && chmod 640 /var/sales.txt
